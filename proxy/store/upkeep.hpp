#pragma once

#include "proxy/store/record.hpp"

/// What time alone does to stored requests.
namespace holdfast::store {

/// Expires requests, gives up on lapsed leases, warns of coming expiries and applies retention,
/// a bounded number of each. True if there may be more to do.
bool sweep(Transaction& transaction);

/// For a process that knows it is alone: no claim has a living owner, and nobody else will
/// deliver what is in the outbox.
void recover_alone(Transaction& transaction);

}  // namespace holdfast::store
