#include "proxy/net/loop.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/executor_work_guard.hpp>

#include "proxy/net/waiter.hpp"

namespace holdfast::net {
namespace {

thread_local Loop* running_loop = nullptr;

}  // namespace

Loop& Loop::current() {
  return *running_loop;
}

void Loop::run() {
  const auto keep_running = asio::make_work_guard(context_);
  running_loop = this;
  uses_timer_ = true;
  try {
    context_.run();
  } catch (...) {
    exit_on_error("an event loop", std::current_exception());
  }
  running_loop = nullptr;
}

void Loop::run_task(Task<> task) {
  std::exception_ptr thrown;
  post([&] {
    start(std::move(task), [&](const std::exception_ptr& error) {
      thrown = error;
      finish();
    });
  });
  run();
  if (thrown) std::rethrow_exception(thrown);
}

bool Loop::poll() {
  running_loop = this;
  const Instant time = support::now();
  context_.restart();
  const bool ran_any = context_.poll() > 0;
  const bool woke_any = wake_those_due(time);
  running_loop = nullptr;
  return ran_any || woke_any;
}

Instant Loop::next_due() const {
  return deadlines_.empty() ? Instant::max() : deadlines_.begin()->first;
}

void Loop::start(Task<> task, std::function<void(const std::exception_ptr&)> on_end) {
  ++tasks_;
  asio::co_spawn(executor(), std::move(task),
                 [this, callback = std::move(on_end)](const std::exception_ptr& error) {
                   callback(error);
                   --tasks_;
                   stop_if_done();
                 });
}

void Loop::finish() {
  post([this] {
    if (!std::exchange(finishing_, true)) wake_all();
    stop_if_done();
  });
}

// The timer and the signals would keep `run` going.
void Loop::stop_if_done() {
  if (finishing_ && tasks_ == 0) context_.stop();
}

void Loop::wake_all() {
  for (const auto& [due, waiter] : deadlines_) waiter->waker().wake();
}

// Asio runs a timer's handler after those of the sockets that the same poll found ready. So what
// arrived before a deadline is seen before the deadline counts as passed.
void Loop::arm_timer() {
  if (!uses_timer_ || next_due() >= timer_due_) return;
  const Instant now = support::now();
  timer_due_ = std::min<Instant>(next_due(), now + std::chrono::hours(1));
  const Instant polled = std::max(timer_due_, now);
  timer_.expires_after(polled - now);
  timer_.async_wait([this, polled](ErrorCode cancelled) {
    if (cancelled) return;
    wake_those_due(polled);
    timer_due_ = Instant::max();
    arm_timer();
  });
}

bool Loop::wake_those_due(Instant time) {
  polled_ = std::max(polled_, time);
  const bool any = next_due() <= polled_;
  while (next_due() <= polled_) deadlines_.begin()->second->on_deadline();
  return any;
}

void LoopThread::join() {
  if (!thread_.joinable()) return;
  loop_.finish();
  thread_.join();
}

}  // namespace holdfast::net
