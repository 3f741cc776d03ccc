#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "rules/breaker.hpp"
#include "rules/fair_queue.hpp"

namespace holdfast::pdp {

/// One operation's breaker, shared by all workers.
class Circuit {
 public:
  /// Leave to ask one question. If it is dropped unsettled, the question does not count.
  class Pass {
   public:
    Pass(Circuit& circuit, rules::Asker asker, Instant now);
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();

    /// False while the circuit is open.
    explicit operator bool() const { return ticket_.has_value(); }

    /// Whether the circuit has opened while the question waited.
    [[nodiscard]] bool is_void() const;

    /// Sets the scope of `failure`, which is null if the PDP decided.
    void settle(rules::Finding finding, rules::CannotDetermine* failure, Instant now);

   private:
    Circuit& circuit_;
    std::optional<rules::Breaker::Ticket> ticket_;
  };

  Circuit(std::string operation, const rules::BreakerSettings& settings)
      : operation_(std::move(operation)), breaker_(settings) {}

  [[nodiscard]] rules::CircuitState state() const;
  [[nodiscard]] bool would_refuse(Instant now) const;

  /// The limiter's lock guards this.
  rules::FairQueue::Lane lane;

 private:
  void log_change(rules::CircuitState before, const rules::CannotDetermine* failure) const;

  std::string operation_;
  mutable std::mutex mutex_;
  rules::Breaker breaker_;
};

}  // namespace holdfast::pdp
