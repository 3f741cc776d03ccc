#pragma once

#include "proxy/decision/services.hpp"

namespace holdfast::recovery {

/// Asks the PDP a question that a snapshot allowed. If the PDP would not have, that is a finding.
/// Nothing is undone, and nothing is sent upstream.
net::Task<> review(decision::Services& services, const store::Review& kept, net::Waiter& waiter);

}  // namespace holdfast::recovery
