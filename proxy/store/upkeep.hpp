#pragma once

#include <map>
#include <optional>
#include <string>

#include "proxy/store/record.hpp"

/// What time alone does to stored requests.
namespace holdfast::store {

/// What a service holds, found without writing.
struct Overview {
  /// By operation and state.
  std::map<std::pair<std::string, rules::RequestState>, std::int64_t> requests;
  std::optional<WallTime> next_expiry;
  bool needs_sweep = false;
  bool has_due_request = false;
  bool has_due_reconciliation = false;
  bool has_due_notification = false;
  bool has_due_review = false;
  std::int64_t reviews = 0;
  std::int64_t findings = 0;
};

Overview survey(Transaction& transaction);

/// Expires requests, gives up on lapsed leases, warns of coming expiries and applies retention,
/// a bounded number of each. True if there may be more to do.
bool sweep(Transaction& transaction);

/// For a process that knows it is alone: no claim has a living owner, and nobody else will
/// deliver what is in the outbox.
void recover_alone(Transaction& transaction);

}  // namespace holdfast::store
