#include "proxy/net/blocking.hpp"

#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>
#include <future>

namespace holdfast::net {

Task<> run_on(asio::thread_pool& pool, std::function<void()> work) {
  std::packaged_task<void()> job(std::move(work));
  std::future<void> ended = job.get_future();
  const auto start = [&](auto handler) {
    asio::post(pool, [&job, resume = std::move(handler)]() mutable {
      job();
      asio::post(std::move(resume));
    });
  };
  co_await asio::async_initiate<const asio::deferred_t&, void()>(start, asio::deferred);
  ended.get();
}

}  // namespace holdfast::net
