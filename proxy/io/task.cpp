#include "proxy/io/task.hpp"

#include "proxy/io/log.hpp"

namespace holdfast::io {
namespace {

struct Detached {
  // NOLINTBEGIN(readability-identifier-naming, readability-convert-member-functions-to-static)
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
  // NOLINTEND(readability-identifier-naming, readability-convert-member-functions-to-static)
};

Detached run_detached(Task<> task) {
  try {
    co_await task;
  } catch (const std::exception& error) {
    log::error("internal error: {}", error.what());
  }
}

}  // namespace

void spawn(Task<> task) {
  run_detached(std::move(task));
}

}  // namespace holdfast::io
