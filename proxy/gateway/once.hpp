#pragma once

#include "proxy/gateway/context.hpp"

namespace holdfast::gateway {

/// Carries out the verdict on a live request that may execute only once: it is a repeat of an
/// earlier one, or is deferred, refused, or claimed and sent. False if the allow grew stale
/// before that, and must be asked for again.
io::Task<bool> conclude_once(Context& context, Visit& visit, Verdict& verdict);

}  // namespace holdfast::gateway
