#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "proxy/store/overview.hpp"
#include "rules/rules.hpp"

namespace holdfast::decision {

/// The operations of which the store holds a request that a resend with no key would repeat. Other
/// rules may have stored it. A name is forgotten only when the store is seen to have no more, never
/// because time has passed. Safe from any thread.
class OpenOperations {
 public:
  /// What must be done with a request that has no key, and whose rule does not execute it once.
  enum class Care : std::uint8_t {
    none,
    /// The store has not been looked at yet.
    check_if_possible,
    /// These rules cannot tell which requests would repeat one that is stored.
    check,
    /// Its own operation has some.
    execute_once,
  };

  /// `overview` is null if the store is failing or not in use.
  void update(const store::Overview* overview);
  void add(const std::string& operation);

  [[nodiscard]] Care care_for(const rules::Operation& operation, const rules::Rules& rules) const;

 private:
  std::atomic<bool> has_looked_ = false;
  std::atomic<bool> is_empty_ = true;
  mutable std::mutex mutex_;
  std::map<std::string, Instant> last_seen_;
};

}  // namespace holdfast::decision
