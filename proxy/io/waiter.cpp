#include "proxy/io/waiter.hpp"

namespace holdfast::io {

void Waiter::Waker::wake() const {
  if (waiter_.expired()) return;
  loop_->post([waiter = waiter_] {
    if (const std::shared_ptr<Waiter*> alive = waiter.lock()) (*alive)->resume();
  });
}

bool Waiter::Wait::await_ready() {
  in_time_ = waiter_.loop_.turn_began_ < deadline_ && !waiter_.loop_.finishing();
  return !in_time_;
}

// Most deadlines never pass, so a timer that will ring early enough is left alone. The task that
// it wakes too soon simply waits again.
void Waiter::Wait::await_suspend(std::coroutine_handle<> task) {
  if (deadline_ < waiter_.timer_->first) waiter_.set_timer(deadline_);
  waiter_.task_ = task;
}

Waiter::Waiter()
    : loop_(Loop::current()),
      timer_(loop_.timers_.emplace(Instant::max(), this)),
      self_(std::make_shared<Waiter*>(this)) {}

Waiter::~Waiter() {
  loop_.timers_.erase(timer_);
}

Task<> Waiter::pause_until(Instant deadline) {
  for (bool waiting = true; waiting;) waiting = co_await until(deadline);
}

void Waiter::resume() {
  if (task_) std::exchange(task_, {}).resume();
}

void Waiter::set_timer(Instant time) {
  Loop::Timers::node_type timer = loop_.timers_.extract(timer_);
  timer.key() = time;
  timer_ = loop_.timers_.insert(std::move(timer));
}

void Waiter::ring() {
  set_timer(Instant::max());
  resume();
}

}  // namespace holdfast::io
