#pragma once

#include "proxy/gateway/context.hpp"

namespace holdfast::gateway {

/// Serves `/.holdfast/requests/{id}` and its `/response` to an identified caller.
io::Task<> serve_status_resource(Context& context, Visit& visit);

/// A stored request's `id`, `operation`, `state`, `expires_at`, `reason` and `upstream_status`.
std::string status_json(const store::Record& record);

}  // namespace holdfast::gateway
