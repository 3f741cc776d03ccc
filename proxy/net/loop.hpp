#pragma once

#include <functional>
#include <map>
#include <thread>

#include "proxy/net/task.hpp"
#include "proxy/support/clock.hpp"

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/post.hpp>

namespace holdfast::net {

class Waiter;

/// One thread's `io_context`, with its tasks' deadlines. Only `post` and `finish` may be called
/// from another thread.
class Loop {
 public:
  /// The loop that this thread is running.
  static Loop& current();

  /// Returns after `finish`, once every task has ended.
  void run();
  /// Runs the loop for as long as one task takes, and throws what that throws.
  void run_task(Task<> task);

  /// Does what is ready and never sleeps, for a caller that has its own clock. False if there was
  /// nothing to do.
  bool poll();
  /// The earliest deadline.
  [[nodiscard]] Instant next_due() const;

  template <class Work>
  void post(Work work) {
    asio::post(context_, std::move(work));
  }
  /// `on_end` gets what the task threw, or null.
  void start(Task<> task, std::function<void(const std::exception_ptr&)> on_end);

  /// Makes every wait, present and future, time out at once. Tasks then end by their ordinary
  /// error paths, so each still leaves its record. Asio's cancellation would skip those.
  void finish();
  [[nodiscard]] bool finishing() const { return finishing_; }

  /// Has every waiting task look at its conditions again.
  void wake_all();

  [[nodiscard]] Executor executor() { return context_.get_executor(); }

 private:
  friend class Waiter;
  /// Every waiter, by when it must next be woken.
  using Deadlines = std::multimap<Instant, Waiter*>;
  using Clock = std::chrono::steady_clock;

  void arm_timer();
  bool wake_those_due(Instant time);
  void stop_if_done();

  /// Before the context, whose destructor destroys any task that is left.
  Deadlines deadlines_;
  /// Other threads may post to it, but only its own uses its sockets.
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer_{context_};
  Instant timer_due_ = Instant::max();
  bool uses_timer_ = false;
  /// The sockets have been polled since this time.
  Instant polled_;
  std::size_t tasks_ = 0;
  bool finishing_ = false;
};

/// A loop that runs on its own thread until this is destroyed.
class LoopThread {
 public:
  LoopThread() = default;
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread() { join(); }

  Loop& loop() { return loop_; }
  /// Finishes the loop, and waits for its tasks.
  void join();

 private:
  Loop loop_;
  std::thread thread_{[this] { loop_.run(); }};
};

}  // namespace holdfast::net
