#include "proxy/io/waiter.hpp"

#include <boost/asio/basic_waitable_timer.hpp>

#include "proxy/io/loop_context.hpp"

namespace holdfast::io {

struct Waiter::State : std::enable_shared_from_this<State> {
  using Clock = std::chrono::steady_clock;
  using Timer = boost::asio::basic_waitable_timer<Clock, boost::asio::wait_traits<Clock>, Executor>;

  explicit State(Loop& owner) : loop(owner), timer(owner.context().asio) {}

  void resume() {
    if (task) std::exchange(task, {}).resume();
  }

  /// Most deadlines never pass, so a timer that will ring early enough is left alone. The task
  /// that it wakes too soon simply waits again.
  void ring_by(Instant deadline) {
    if (deadline >= rings_at) return;
    rings_at = deadline;
    timer.expires_at(deadline);
    timer.async_wait([self = shared_from_this()](boost::system::error_code cancelled) {
      if (cancelled) return;
      self->rings_at = Instant::max();
      self->resume();
    });
  }

  Loop& loop;
  Timer timer;
  Instant rings_at = Instant::max();
  std::coroutine_handle<> task;
};

void Waiter::Waker::wake() const {
  if (state_.expired()) return;
  loop_->post([state = state_] {
    if (const auto alive = state.lock()) alive->resume();
  });
}

bool Waiter::Wait::await_ready() {
  in_time_ = now() < deadline_ && !state_.loop.context().finishing;
  return !in_time_;
}

void Waiter::Wait::await_suspend(std::coroutine_handle<> task) {
  state_.ring_by(deadline_);
  state_.task = task;
}

Waiter::Waiter() : state_(std::make_shared<State>(Loop::current())) {
  state_->loop.context().waiters.insert(this);
}

Waiter::~Waiter() {
  state_->loop.context().waiters.erase(this);
  state_->timer.cancel();
}

Task<> Waiter::pause_until(Instant deadline) {
  for (bool waiting = true; waiting;) waiting = co_await until(deadline);
}

Waker Waiter::waker() const {
  return {&state_->loop, state_};
}

void Waiter::resume() {
  state_->resume();
}

}  // namespace holdfast::io
