#include "proxy/net/task.hpp"

#include <cstdlib>

#include <sysexits.h>
#include "proxy/net/loop.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::net {
namespace {

std::function<void()>& fatal_error_callback() {
  static std::function<void()> callback;
  return callback;
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an unknown exception";
  }
}

}  // namespace

void spawn(Task<> task) {
  Loop::current().start(std::move(task), [](const std::exception_ptr& error) {
    if (error) log::error("internal error: {}", message_of(error));
  });
}

void spawn_essential(std::string_view name, Task<> task) {
  Loop::current().start(std::move(task), [name](const std::exception_ptr& error) {
    if (error) exit_on_error(name, error);
  });
}

// No destructors run: they would wait for tasks that may depend on the one that failed.
void exit_on_error(std::string_view failed_part, const std::exception_ptr& error) {
  log::error("internal error in {}: {}; stopping", failed_part, message_of(error));
  if (fatal_error_callback()) fatal_error_callback()();
  log::flush();
  std::_Exit(EX_SOFTWARE);
}

void on_fatal_error(std::function<void()> callback) {
  fatal_error_callback() = std::move(callback);
}

}  // namespace holdfast::net
