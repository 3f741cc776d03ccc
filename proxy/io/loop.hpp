#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "proxy/io/clock.hpp"
#include "proxy/io/poller.hpp"
#include "proxy/io/task.hpp"

namespace holdfast::io {

class Waiter;

/// One thread's event loop. Only `post` and `finish` may be called from another thread.
class Loop {
 public:
  /// The loop that this thread is running.
  static Loop& current();

  /// Returns after `finish`, once every task has ended.
  void run();
  /// Runs the loop for as long as one task takes, and throws what that throws.
  void run_task(Task<> task);
  /// One round of `run`. It waits for something to do only if `may_sleep`. False if there was
  /// nothing.
  bool turn(bool may_sleep);
  /// When it next has something to do, sockets aside.
  [[nodiscard]] Instant next_due() const;

  void post(std::function<void()> work);

  /// Makes every wait, present and future, time out at once. Tasks then end by their ordinary
  /// error paths, so each still leaves its record.
  void finish();
  [[nodiscard]] bool finishing() const { return finishing_; }

  /// Has every waiting task look at its conditions again.
  void wake_all();

  Poller& poller() { return poller_; }

 private:
  friend class Waiter;
  /// Every waiter, by when its timer rings.
  using Timers = std::multimap<Instant, Waiter*>;

  void run_posted();

  Poller poller_;
  Timers timers_;
  Instant turn_began_;
  bool finishing_ = false;

  mutable std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  std::atomic<bool> has_posted_ = false;
};

}  // namespace holdfast::io
