#pragma once

#include "proxy/gateway/context.hpp"

namespace holdfast::recovery {

/// Asks the operation's `reconcile` URL whether an indeterminate execution happened, and settles
/// it if the answer is certain. It never sends the request again.
io::Task<> reconcile(gateway::Context& context, const store::Contents& contents,
                     io::Waiter& waiter);

}  // namespace holdfast::recovery
