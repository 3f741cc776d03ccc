#pragma once

#include "proxy/gateway/context.hpp"

namespace holdfast::recovery {

/// Asks the PDP a question that a snapshot allowed. If the PDP would not have, that is a finding.
/// Nothing is undone, and nothing is sent upstream.
io::Task<> review(gateway::Context& context, const store::Review& kept, io::Waiter& waiter);

}  // namespace holdfast::recovery
