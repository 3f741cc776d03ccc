#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>

#include "formats/units.hpp"
#include "proxy/io/task.hpp"

namespace holdfast::io {

inline Instant now() {
  return std::chrono::steady_clock::now();
}
inline WallTime wall_time() {
  return std::chrono::system_clock::now();
}

/// One thread's event loop. Only `post` and `finish` may be called from another thread.
class Loop {
 public:
  struct Context;

  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  /// The loop that this thread is running.
  static Loop& current();

  /// Returns after `finish`, once every task has ended.
  void run();

  /// Runs the loop for as long as one task takes, and throws what that throws.
  void run_task(Task<> task);

  void post(std::function<void()> work);

  /// Makes every wait, present and future, time out at once. Tasks then end by their ordinary
  /// error paths, so each still leaves its record.
  void finish();
  [[nodiscard]] bool finishing() const;

  /// Has every waiting task look at its conditions again.
  void wake_all();

  void on_signals(std::initializer_list<int> signals, std::function<void(int)> handler);

  Context& context() { return *context_; }

 private:
  std::unique_ptr<Context> context_;
};

}  // namespace holdfast::io
