#include "proxy/io/loop.hpp"

#include "proxy/io/recycler.hpp"
#include "proxy/io/waiter.hpp"

namespace holdfast::io {
namespace {

thread_local Loop* running_loop = nullptr;

Task<> run_then_finish(Task<> task, std::exception_ptr& error) {
  try {
    co_await task;
  } catch (...) {
    error = std::current_exception();
  }
  Loop::current().finish();
}

}  // namespace

Loop& Loop::current() {
  return *running_loop;
}

void Loop::run() {
  const Recycling recycling;
  while (!finishing_ || has_posted_) turn(true);
}

void Loop::run_task(Task<> task) {
  std::exception_ptr error;
  post([&] { spawn(run_then_finish(std::move(task), error)); });
  run();
  if (error) std::rethrow_exception(error);
}

// A timer rings only after a poll that began past its time, so what arrived in time is seen first.
bool Loop::turn(bool may_sleep) {
  running_loop = this;
  const Instant time = turn_began_ = now();
  const Instant due = next_due();
  std::optional<Duration> patience;
  if (due != Instant::max()) patience = std::chrono::ceil<Duration>(due - time);
  const bool any_ready = poller_.poll(may_sleep ? patience : Duration(0));
  if (has_posted_) run_posted();
  while (!timers_.empty() && timers_.begin()->first <= time) timers_.begin()->second->ring();

  running_loop = nullptr;
  return any_ready || due <= time;
}

Instant Loop::next_due() const {
  if (has_posted_) return Instant();
  return timers_.empty() ? Instant::max() : timers_.begin()->first;
}

void Loop::post(std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(work));
  if (!has_posted_.exchange(true) && running_loop != this) poller_.interrupt();
}

void Loop::run_posted() {
  std::vector<std::function<void()>> batch;
  {
    const std::scoped_lock lock(mutex_);
    batch.swap(posted_);
    has_posted_ = false;
  }
  for (const std::function<void()>& work : batch) work();
}

void Loop::finish() {
  post([this] {
    if (!std::exchange(finishing_, true)) wake_all();
  });
}

void Loop::wake_all() {
  for (const auto& [rings_at, waiter] : timers_) waiter->waker().wake();
}

}  // namespace holdfast::io
