#include "rules/breaker.hpp"

#include <algorithm>

namespace holdfast::rules {

std::optional<Breaker::Ticket> Breaker::admit(Asker asker, Instant now) {
  // No new caller has come to show that the outage goes on.
  if (state_ == CircuitState::open && rests_on_callers_ && now >= next_trial_ + settings_.open_for)
    enter(CircuitState::closed);
  if (state_ == CircuitState::closed) return Ticket{epoch_, asker};
  if (would_refuse(now)) return std::nullopt;
  if (!asker.is_live) return Ticket{epoch_, asker};
  if (std::ranges::count(tried_, asker.caller) > 0) return std::nullopt;
  state_ = CircuitState::half_open;
  return Ticket{epoch_, asker, true};
}

Scope Breaker::record(const Ticket& ticket, Finding finding, Instant now) {
  const bool failed_alone = finding == Finding::failed || finding == Finding::inconclusive;
  if (ticket.asker.is_live && (finding == Finding::answered || finding == Finding::failed))
    callers_.note(ticket.asker.caller, failed_alone, now);
  const bool is_current = ticket.epoch == epoch_;
  const bool is_outage = finding == Finding::outage ||
                         (failed_alone && ((is_current && ticket.is_trial && rests_on_callers_) ||
                                           callers_.many_are_failing(now)));

  if (is_current && (ticket.asker.is_live || !failed_alone)) {
    if (state_ != CircuitState::closed) {
      follow_trial(ticket, finding, now);
    } else if (is_outage || !failed_alone) {
      count(is_outage, finding, now);
    }
  }
  return is_outage ? Scope::pdp : Scope::request;
}

void Breaker::count(bool failed, Finding finding, Instant now) {
  calls_.add(now);
  if (!failed) return;
  failures_.add(now);
  const std::uint64_t calls = calls_.count(now);
  const double ratio = static_cast<double>(failures_.count(now)) / static_cast<double>(calls);
  if (calls >= settings_.minimum_calls && ratio >= settings_.failure_ratio) open(finding, now);
}

void Breaker::follow_trial(const Ticket& ticket, Finding finding, Instant now) {
  if (finding == Finding::outage) return open(finding, now);
  if (finding == Finding::answered) callers_.clear();
  // If the probe opened it and now passes, one failed question is no reason to stay open.
  if (finding == Finding::answered || !rests_on_callers_) return enter(CircuitState::closed);
  tried_.push_back(ticket.asker.caller);
  if (tried_.size() >= settings_.minimum_callers) tried_.erase(tried_.begin());
  open(finding, now);
}

void Breaker::withdraw(const Ticket& ticket) {
  if (ticket.epoch == epoch_ && ticket.is_trial) state_ = CircuitState::open;
}

void Breaker::enter(CircuitState state) {
  state_ = state;
  ++epoch_;
  calls_.clear();
  failures_.clear();
  if (state == CircuitState::closed) tried_.clear();
}

void Breaker::open(Finding finding, Instant now) {
  enter(CircuitState::open);
  next_trial_ = now + settings_.open_for;
  rests_on_callers_ = finding != Finding::outage;
  if (!rests_on_callers_) tried_.clear();
}

}  // namespace holdfast::rules
