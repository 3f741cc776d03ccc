#pragma once

#include "proxy/decision/services.hpp"

namespace holdfast::durable {

/// Carries out the verdict on a live request that may execute only once: it is a repeat of an
/// earlier one, or is deferred, refused, or claimed and sent. False if the allow grew stale
/// before that, and must be asked for again.
net::Task<bool> conclude_once(Services& services, LiveRequest& live, Decision& verdict);

}  // namespace holdfast::durable
