#include "proxy/cli/startup.hpp"

#include <fcntl.h>

#include <csignal>

#include "proxy/http1/service.hpp"
#include "proxy/support/log.hpp"

#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/local/datagram_protocol.hpp>

namespace holdfast::cli {
namespace {

constexpr std::chrono::milliseconds lock_poll_interval{20};
constexpr http1::Service::Limits probe_limits{.connections = 64, .memory = 12 * mebibyte};

net::Task<> answer_while_waiting(http::Downstream& caller) {
  const bool asks_if_alive = caller.head().target.starts_with("/healthz");
  return caller.respond(
      asks_if_alive ? admin::plain(200, "ok")
                    : admin::plain(503, "waiting for another Holdfast to release the store"));
}

net::Task<> poll_lock(store::Connector& store, http1::Service& probes, bool& has_lock) {
  net::Loop& loop = net::Loop::current();
  net::asio::basic_signal_set<net::Executor> stop(loop.executor(), SIGTERM, SIGINT);
  stop.async_wait([&loop](net::ErrorCode /*error*/, int /*number*/) { loop.finish(); });
  // A reload or a drain has nothing to act on yet.
  const net::asio::basic_signal_set<net::Executor> ignored(loop.executor(), SIGHUP, SIGUSR1);
  probes.start();
  log::warning(
      "{} is in use by another Holdfast, so this one waits for it, with probes on {}; SQLite "
      "serves one replica, so use PostgreSQL for several",
      store.settings.sqlite.path.string(), probes.address().to_string());
  net::Waiter waiter;
  while (!has_lock && !loop.finishing()) {
    co_await waiter.pause_until(support::now() + lock_poll_interval);
    has_lock = !loop.finishing() && store.try_to_lock();
  }
  loop.finish();
}

}  // namespace

bool wait_for_store(Setup& setup, const net::Listener& admin_port) {
  bool has_lock = setup.gateway.store.try_to_lock();
  if (has_lock) return true;
  // A copy, so that the port stays open when this service closes it.
  support::Descriptor copy(::fcntl(admin_port.descriptor.get(), F_DUPFD_CLOEXEC, 0));
  net::Loop loop;
  http1::Service probes({std::move(copy), admin_port.address}, probe_limits, setup.admin_tls,
                        answer_while_waiting);
  loop.post([&] {
    net::spawn_essential("waiting for the store", poll_lock(setup.gateway.store, probes, has_lock));
  });
  loop.run();
  return has_lock;
}

void announce_ready() {
  using Protocol = net::asio::local::datagram_protocol;
  const char* variable =
      std::getenv("NOTIFY_SOCKET");  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  if (variable == nullptr || *variable == '\0') return;
  std::string path = variable;
  // That is how systemd writes an abstract address.
  if (path.front() == '@') path.front() = '\0';
  try {
    net::asio::basic_datagram_socket<Protocol, net::Executor> socket(
        net::Loop::current().executor(), Protocol());
    socket.send_to(net::asio::buffer(std::string_view("READY=1")), Protocol::endpoint(path));
  } catch (const boost::system::system_error& error) {
    log::warning("cannot tell systemd that Holdfast is ready: {}", error.what());
  }
}

}  // namespace holdfast::cli
