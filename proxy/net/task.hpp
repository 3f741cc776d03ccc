#pragma once

// Asio 1.81 uses std::exchange without including this.
#include <utility>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <functional>
#include <string_view>

namespace holdfast::net {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

/// Concrete, because copying `any_io_executor` shows in profiles.
using Executor = asio::io_context::executor_type;

/// A coroutine that starts when it is awaited and stays on one loop.
///
/// g++ 12 destroys some temporaries in a co_await expression twice. So write one co_await to a
/// statement, and give it named arguments: no braces, lambdas or `?:`.
template <class T = void>
using Task = asio::awaitable<T, Executor>;

/// Starts `task` now, on this thread's loop. An exception is logged and ends only that task.
void spawn(Task<> task);

/// The same for a task that the process cannot work without. An exception ends the process, so
/// that it is restarted instead of passing its probes with a part missing.
void spawn_essential(std::string_view name, Task<> task);

/// Logs what is being thrown, runs the last `on_fatal_error` callback, and exits with status 70,
/// which a supervisor can tell from the 1 of a file that a restart would not mend.
[[noreturn]] void exit_on_error(std::string_view failed_part, const std::exception_ptr& error);

/// Set it before any task starts.
void on_fatal_error(std::function<void()> callback);

}  // namespace holdfast::net
