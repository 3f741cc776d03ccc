#include "rules/breaker.hpp"

namespace holdfast::rules {

std::optional<Breaker::Ticket> Breaker::admit(Instant now) {
  if (would_refuse(now)) return std::nullopt;
  if (state_ == CircuitState::open) enter(CircuitState::half_open);
  return Ticket{epoch_};
}

void Breaker::record(Ticket ticket, bool pdp_was_unwell, Instant now) {
  if (ticket.epoch != epoch_) return;
  if (state_ == CircuitState::half_open) {
    if (pdp_was_unwell) {
      open(now);
    } else {
      enter(CircuitState::closed);
    }
    return;
  }
  calls_.add(now);
  if (!pdp_was_unwell) return;
  failures_.add(now);
  const std::uint64_t calls = calls_.count(now);
  const double ratio = static_cast<double>(failures_.count(now)) / static_cast<double>(calls);
  if (calls >= settings_.minimum_calls && ratio >= settings_.failure_ratio) open(now);
}

void Breaker::withdraw(Ticket ticket) {
  if (ticket.epoch == epoch_ && state_ == CircuitState::half_open) enter(CircuitState::open);
}

void Breaker::enter(CircuitState state) {
  state_ = state;
  ++epoch_;
  calls_.clear();
  failures_.clear();
}

void Breaker::open(Instant now) {
  enter(CircuitState::open);
  next_probe_ = now + settings_.open_for;
}

}  // namespace holdfast::rules
