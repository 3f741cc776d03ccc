#pragma once

#include "proxy/gateway/context.hpp"

namespace holdfast::gateway {

/// Serves `/.holdfast/requests/{id}` and its `/response` to an identified caller.
io::Task<> serve_status_resource(Context& context, Visit& visit);

/// Writes a stored request's `id`, `operation`, `state`, `expires_at`, `reason` and
/// `upstream_status`.
void write_status(const store::Record& record, json::Writer& out);

}  // namespace holdfast::gateway
