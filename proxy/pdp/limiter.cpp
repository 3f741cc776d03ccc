#include "proxy/pdp/limiter.hpp"

namespace holdfast::pdp {

Limiter::Slot::Slot(Limiter& limiter, rules::CallerId caller, rules::FairQueue::Lane& lane,
                    net::Waiter& waiter)
    : limiter_(limiter), waiter_(waiter), question_(caller, lane) {
  question_.on_turn = [&waiter] { waiter.waker().wake(); };
  const std::scoped_lock lock(limiter_.mutex_);
  limiter_.queue_.add(question_);
  had_to_wait_ = !question_.is_in_flight;
}

bool Limiter::Slot::is_in_flight() const {
  const std::scoped_lock lock(limiter_.mutex_);
  return question_.is_in_flight;
}

net::Task<bool> Limiter::Slot::await_turn(Instant deadline) {
  for (bool in_time = true; in_time && !is_in_flight();) in_time = co_await waiter_.until(deadline);
  co_return is_in_flight();
}

bool Limiter::Slot::end_attempt(const rules::AdaptiveLimit::Attempt& attempt) {
  const std::scoped_lock lock(limiter_.mutex_);
  rules::FairQueue& queue = limiter_.queue_;
  const bool others_wait = queue.waiting() > 0;
  limiter_.limit_.observe(attempt, queue.in_flight(), others_wait);
  const std::size_t limit = limiter_.limit_.value();
  queue.set_limit(limit);
  return attempt.timed_out && others_wait && queue.in_flight() > limit + rules::FairQueue::spare;
}

void Limiter::Slot::release() {
  if (std::exchange(is_released_, true)) return;
  const std::scoped_lock lock(limiter_.mutex_);
  limiter_.queue_.remove(question_);
}

Limiter::Figures Limiter::figures() const {
  const std::scoped_lock lock(mutex_);
  return {std::min(limit_.value(), ceiling_), queue_.in_flight(), queue_.waiting()};
}

bool Limiter::has_spare_room() const {
  const Figures now = figures();
  return now.waiting == 0 && 2 * now.in_flight < now.limit;
}

bool Limiter::has_stalled_since(Instant time) const {
  const std::scoped_lock lock(mutex_);
  return limit_.value() < ceiling_ && limit_.last_answer() < time;
}

}  // namespace holdfast::pdp
