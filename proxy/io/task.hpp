#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace holdfast::io {
namespace detail {

template <class T>
class Returned {
 public:
  void return_value(T value) { value_.emplace(std::move(value)); }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): taken only after return_value.
  T take() { return std::move(*value_); }

 private:
  std::optional<T> value_;
};

template <>
class Returned<void> {
 public:
  void return_void() {}
  void take() {}
};

}  // namespace detail

/// A coroutine that starts when it is awaited and stays on one thread.
///
/// g++ 12 destroys some temporaries in a co_await expression twice. So write one co_await to a
/// statement, and give it named arguments: no braces, lambdas or `?:`.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::Returned<T> {  // NOLINT(readability-identifier-naming)
    struct ResumeParent : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().parent;
      }
    };

    // Only a block that is freed with its size can be recycled.
    static void* operator new(std::size_t size) { return ::operator new(size); }
    static void operator delete(void* frame, std::size_t size) { ::operator delete(frame, size); }

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeParent final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> parent = std::noop_coroutine();
    std::exception_ptr error;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool await_ready() const { return false; }

  // Run in place, so that a loop over tasks that never wait cannot grow the stack in builds
  // without tail calls.
  bool await_suspend(std::coroutine_handle<> parent) {
    handle_.resume();
    if (handle_.done()) return false;
    handle_.promise().parent = parent;
    return true;
  }

  T await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

/// Starts `task` now and lets it finish by itself. An exception ends only that task.
void spawn(Task<> task);

}  // namespace holdfast::io
