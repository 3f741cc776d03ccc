#pragma once

#include <functional>

#include "proxy/net/task.hpp"

#include <boost/asio/thread_pool.hpp>

namespace holdfast::net {

/// Runs `work` on one of the pool's threads, and throws what it throws. It waits for the end even
/// while the loop finishes, so `work` may refer to the caller's variables.
Task<> run_on(asio::thread_pool& pool, std::function<void()> work);

}  // namespace holdfast::net
