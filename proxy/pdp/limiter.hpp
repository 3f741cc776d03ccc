#pragma once

#include <mutex>

#include "proxy/net/waiter.hpp"
#include "rules/admission.hpp"

namespace holdfast::pdp {

/// `rules::Admission`, shared by all loops.
class Limiter {
 public:
  using Gate = rules::Admission::Gate;

  /// One question's place, from its arrival to its result. Each of its attempts takes a turn.
  class Slot {
   public:
    Slot(Limiter& limiter, rules::CallerId caller, Gate& operation, net::Waiter& waiter,
         bool is_urgent, Instant deadline);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    /// Nothing if the attempt may be sent now. Otherwise, call `await_turn` with what this gave.
    std::optional<Instant> try_turn(Instant now);
    /// False if its turn has not come by the deadline.
    net::Task<bool> await_turn(Instant next_try);
    void end_attempt(rules::Ending ending);

    /// Whether it last waited because of a sign from the PDP, and not for `max_in_flight`.
    [[nodiscard]] bool was_held_back() const { return was_held_back_; }
    [[nodiscard]] bool is_witness() const;
    void blame();

   private:
    Limiter& limiter_;
    net::Waiter& waiter_;
    rules::Admission::Turn turn_;
    Instant deadline_;
    bool was_held_back_ = false;
  };

  struct Figures {
    std::size_t in_flight;
    std::size_t waiting;
  };

  explicit Limiter(rules::Admission admission) : admission_(std::move(admission)) {}

  [[nodiscard]] Figures figures() const;
  /// How many of the operation's questions may be in flight.
  [[nodiscard]] std::size_t limit_of(const Gate& operation) const;
  /// Whether no question waits, and half of `max_in_flight` is unused.
  [[nodiscard]] bool has_spare_room() const;
  [[nodiscard]] bool is_heavy(rules::CallerId caller);
  [[nodiscard]] bool is_marked(rules::CallerId caller) const;

 private:
  mutable std::mutex mutex_;
  rules::Admission admission_;
};

}  // namespace holdfast::pdp
