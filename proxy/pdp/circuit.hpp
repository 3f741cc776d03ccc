#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "rules/breaker.hpp"
#include "rules/cause.hpp"

namespace holdfast::pdp {

/// One operation's breaker, shared by all workers.
class Circuit {
 public:
  /// Leave to ask one question. If it is dropped unsettled, the question does not count.
  class Pass {
   public:
    Pass(Circuit& circuit, Instant now);
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();

    /// False while the circuit is open.
    explicit operator bool() const { return ticket_.has_value(); }

    /// `failure` is null if the PDP decided.
    void settle(const rules::CannotDetermine* failure, Instant now);

   private:
    Circuit& circuit_;
    std::optional<rules::Breaker::Ticket> ticket_;
  };

  Circuit(std::string operation, const rules::BreakerSettings& settings)
      : operation_(std::move(operation)), breaker_(settings) {}

  [[nodiscard]] rules::CircuitState state() const;
  [[nodiscard]] bool would_refuse(Instant now) const;

 private:
  std::string operation_;
  mutable std::mutex mutex_;
  rules::Breaker breaker_;
};

}  // namespace holdfast::pdp
