#pragma once

#include <cstdint>
#include <optional>

#include "formats/units.hpp"
#include "rules/window.hpp"

namespace holdfast::rules {

struct BreakerSettings {
  double failure_ratio = 0.5;
  std::size_t minimum_calls = 10;
  Duration window = std::chrono::seconds(10);
  Duration open_for = std::chrono::seconds(5);
};

/// The numbers are those of the `holdfast_circuit_state` metric.
enum class CircuitState : std::uint8_t { closed = 0, open = 1, half_open = 2 };

/// Stops asking an unwell PDP, and lets one question at a time find out whether it has recovered.
class Breaker {
 public:
  /// Ties a call's ending to the state that admitted it, so a slow call from before the circuit
  /// opened cannot close it.
  struct Ticket {
    std::uint64_t epoch;
  };

  explicit Breaker(const BreakerSettings& settings)
      : settings_(settings), calls_(settings.window), failures_(settings.window) {}

  /// Nothing while the circuit is open. Every ticket must go back through `record` or `withdraw`.
  std::optional<Ticket> admit(Instant now);
  void record(Ticket ticket, bool pdp_was_unwell, Instant now);

  /// Returns the ticket of a call that never reached the PDP.
  void withdraw(Ticket ticket);

  [[nodiscard]] CircuitState state() const { return state_; }
  /// An open circuit stays so until a question comes, but it would let that one through.
  [[nodiscard]] bool would_refuse(Instant now) const {
    return state_ == CircuitState::half_open || (state_ == CircuitState::open && now < next_probe_);
  }

 private:
  void enter(CircuitState state);
  void open(Instant now);

  BreakerSettings settings_;
  Window calls_;
  Window failures_;
  CircuitState state_ = CircuitState::closed;
  std::uint64_t epoch_ = 0;
  Instant next_probe_;
};

}  // namespace holdfast::rules
