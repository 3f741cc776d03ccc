#pragma once

#include <atomic>
#include <mutex>

#include "rules/cause.hpp"
#include "rules/incident.hpp"

namespace holdfast::pdp {

/// Whether this process is getting decisions, across all operations and loops.
class Availability {
 public:
  /// Fewer than this in a row, with the circuit closed, are stray failures.
  static constexpr int failures_that_count = 3;

  void note_decision();
  void note_failure(const rules::CannotDetermine& failure, bool circuit_is_open);
  void note_refusal();

  /// Whether the PDP decided one of the last two questions, so that a failure now is that
  /// question's own.
  [[nodiscard]] bool is_deciding_others() const;
  /// What has been noted since the last call.
  rules::Signs take_signs();

 private:
  /// Set while one more decision would change nothing, so that it takes no lock.
  std::atomic<bool> settled_ = false;
  std::atomic<bool> refused_ = false;
  mutable std::mutex mutex_;
  int failures_in_a_row_ = 0;
  rules::Signs signs_;
};

}  // namespace holdfast::pdp
