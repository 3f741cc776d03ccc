#pragma once

#include <coroutine>
#include <memory>

#include "proxy/io/loop.hpp"
#include "proxy/io/task.hpp"

namespace holdfast::io {

/// Where a task sleeps. Its sockets, a `Waker` or its deadline wake it, sometimes for nothing, so
/// every wait is a loop: try, and if that would block, `co_await waiter.until(deadline)`.
class Waiter {
 public:
  /// Wakes the task from any thread. Harmless once the task has ended.
  class Waker {
   public:
    Waker() = default;
    void wake() const;

   private:
    friend class Waiter;
    Waker(Loop* loop, std::weak_ptr<Waiter*> waiter) : loop_(loop), waiter_(std::move(waiter)) {}

    Loop* loop_ = nullptr;
    std::weak_ptr<Waiter*> waiter_;
  };

  class [[nodiscard]] Wait {
   public:
    Wait(Waiter& waiter, Instant deadline) : waiter_(waiter), deadline_(deadline) {}
    bool await_ready();
    void await_suspend(std::coroutine_handle<> task);
    bool await_resume() const { return in_time_; }

   private:
    Waiter& waiter_;
    Instant deadline_;
    bool in_time_ = true;
  };

  Waiter();
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  /// Yields false, without sleeping, if the deadline had passed when the loop last looked at its
  /// sockets. So what arrived in time gets one last look, however busy the loop is.
  Wait until(Instant deadline) { return {*this, deadline}; }
  /// Sleeps through every wake-up until the deadline.
  Task<> pause_until(Instant deadline);

  [[nodiscard]] Waker waker() const { return {&loop_, self_}; }
  /// Runs the task at once. Only the loop's own callbacks may call this.
  void resume();

 private:
  friend class Loop;

  void set_timer(Instant time);
  void ring();

  Loop& loop_;
  Loop::Timers::iterator timer_;
  std::coroutine_handle<> task_;
  std::shared_ptr<Waiter*> self_;
};

using Waker = Waiter::Waker;

}  // namespace holdfast::io
