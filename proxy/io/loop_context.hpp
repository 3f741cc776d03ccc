#pragma once

#include <boost/asio/io_context.hpp>
#include <unordered_set>

#include "proxy/io/loop.hpp"

namespace holdfast::io {

class Waiter;

/// A concrete executor type spares each operation the copies of a type-erased one.
using Executor = boost::asio::io_context::executor_type;

/// Included only by this folder's sources.
struct Loop::Context {
  // Sockets never leave their thread, so the reactor needs no locks; `post` keeps its own.
  boost::asio::io_context asio{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  std::unordered_set<Waiter*> waiters;
  std::function<void()> stop_watching_signals;
  bool finishing = false;
};

}  // namespace holdfast::io
