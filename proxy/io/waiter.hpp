#pragma once

#include <coroutine>
#include <memory>

#include "proxy/io/loop.hpp"
#include "proxy/io/task.hpp"

namespace holdfast::io {

/// Where a task sleeps. Its sockets, a `Waker` or its deadline wake it, sometimes for nothing, so
/// every wait is a loop: try, and if that would block, `co_await waiter.until(deadline)`.
class Waiter {
  struct State;

 public:
  /// Wakes the task from any thread. Harmless once the task has ended.
  class Waker {
   public:
    Waker() = default;
    void wake() const;

   private:
    friend class Waiter;
    Waker(Loop* loop, std::weak_ptr<State> state) : loop_(loop), state_(std::move(state)) {}

    Loop* loop_ = nullptr;
    std::weak_ptr<State> state_;
  };

  class [[nodiscard]] Wait {
   public:
    Wait(State& state, Instant deadline) : state_(state), deadline_(deadline) {}
    bool await_ready();
    void await_suspend(std::coroutine_handle<> task);
    bool await_resume() const { return in_time_; }

   private:
    State& state_;
    Instant deadline_;
    bool in_time_ = true;
  };

  Waiter();
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  /// Yields false, without sleeping, if the deadline has already passed. So what arrived in time
  /// always gets one last look, however late a busy loop resumes the task.
  Wait until(Instant deadline) { return {*state_, deadline}; }

  /// Sleeps through every wake-up until the deadline.
  Task<> pause_until(Instant deadline);

  [[nodiscard]] Waker waker() const;

  /// Runs the task at once. Only the loop's own callbacks may call this.
  void resume();

 private:
  std::shared_ptr<State> state_;
};

using Waker = Waiter::Waker;

}  // namespace holdfast::io
