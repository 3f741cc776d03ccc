#include "proxy/pdp/circuit.hpp"

#include <utility>

#include "proxy/support/log.hpp"

namespace holdfast::pdp {

using rules::CircuitState;

Circuit::Pass::Pass(Circuit& circuit, Instant now) : circuit_(circuit) {
  const std::scoped_lock lock(circuit_.mutex_);
  ticket_ = circuit_.breaker_.admit(now);
}

Circuit::Pass::~Pass() {
  if (!ticket_) return;
  const std::scoped_lock lock(circuit_.mutex_);
  circuit_.breaker_.withdraw(*ticket_);
}

void Circuit::Pass::settle(const rules::CannotDetermine* failure, Instant now) {
  const std::optional<rules::Breaker::Ticket> ticket = std::exchange(ticket_, std::nullopt);
  if (!ticket) return;
  const std::scoped_lock lock(circuit_.mutex_);
  const bool was_closed = circuit_.breaker_.state() == CircuitState::closed;
  circuit_.breaker_.record(*ticket, failure != nullptr && failure->pdp_is_unwell(), now);
  const bool is_closed = circuit_.breaker_.state() == CircuitState::closed;
  if (was_closed && !is_closed && failure != nullptr) {
    log::warning("circuit opened for {}: {} {}", circuit_.operation_, failure->cause,
                 failure->detail);
  } else if (is_closed && !was_closed) {
    log::info("circuit closed for {}", circuit_.operation_);
  }
}

bool Circuit::would_refuse(Instant now) const {
  const std::scoped_lock lock(mutex_);
  return breaker_.would_refuse(now);
}

CircuitState Circuit::state() const {
  const std::scoped_lock lock(mutex_);
  return breaker_.state();
}

}  // namespace holdfast::pdp
