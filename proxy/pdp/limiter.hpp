#pragma once

#include <mutex>

#include "proxy/net/waiter.hpp"
#include "rules/adaptive_limit.hpp"
#include "rules/fair_queue.hpp"

namespace holdfast::pdp {

/// The adaptive limit and its queue, shared by all loops.
class Limiter {
 public:
  /// One question's place, in the queue and then in flight.
  class Slot {
   public:
    Slot(Limiter& limiter, rules::CallerId caller, rules::FairQueue::Lane& lane,
         net::Waiter& waiter);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() { release(); }

    [[nodiscard]] bool had_to_wait() const { return had_to_wait_; }
    /// False if its turn has not come by the deadline.
    net::Task<bool> await_turn(Instant deadline);
    /// True if the attempt timed out among more questions than the PDP can take.
    bool end_attempt(const rules::AdaptiveLimit::Attempt& attempt);
    void release();

   private:
    [[nodiscard]] bool is_in_flight() const;

    Limiter& limiter_;
    net::Waiter& waiter_;
    rules::FairQueue::Question question_;
    bool had_to_wait_ = false;
    bool is_released_ = false;
  };

  struct Figures {
    std::size_t limit;
    std::size_t in_flight;
    std::size_t waiting;
  };

  explicit Limiter(const rules::LimitSettings& settings)
      : ceiling_(settings.ceiling), limit_(settings), queue_(limit_.value(), ceiling_) {}

  [[nodiscard]] Figures figures() const;
  /// Whether no question waits, and half of the limit is unused.
  [[nodiscard]] bool has_spare_room() const;
  /// Whether the limit is below its ceiling and nothing has been answered since then. The PDP may
  /// then be silent rather than busy.
  [[nodiscard]] bool has_stalled_since(Instant time) const;

 private:
  std::size_t ceiling_;
  mutable std::mutex mutex_;
  rules::AdaptiveLimit limit_;
  rules::FairQueue queue_;
};

}  // namespace holdfast::pdp
