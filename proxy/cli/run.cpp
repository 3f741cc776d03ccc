#include "proxy/cli/run.hpp"

#include <csignal>

#include "proxy/admin/admin.hpp"
#include "proxy/cli/file_watch.hpp"
#include "proxy/cli/workers.hpp"
#include "proxy/http1/service.hpp"
#include "proxy/support/log.hpp"
#include "proxy/support/machine.hpp"
#include "proxy/net/signals.hpp"

namespace holdfast::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 250ms;
constexpr auto drain_poll_interval = 5ms;
constexpr std::size_t admin_connections = 256;

/// Never destroyed, since signals can arrive until the process has gone.
net::Loop& main_loop() {
  static auto* const loop = new net::Loop();
  return *loop;
}

/// The main thread's jobs: the admin port, signals, key servers, recovery and shutdown. None of
/// them blocks, because this loop renews leases and answers probes.
class Supervisor {
 public:
  explicit Supervisor(Setup& setup)
      : setup_(setup),
        callers_(net::listen_on(setup.config.main.address, "callers"), setup.config.connections, http1::overloaded_response),
        admin_port_(
            net::listen_on(setup.config.admin.address, "probes (admin.listen or --admin-listen)"),
            admin_connections, setup.admin_tls,
            [this](http::Downstream& caller) { return admin_.serve(caller); }),
        sink_(setup.config.evidence),
        store_(setup.gateway.store, sink_, setup.gateway.rule_set->get()->rules->needs_store()),
        recovery_(setup.gateway, sink_, store_, setup.webhook ? &*setup.webhook : nullptr),
        api_(setup.config.roles, setup.gateway, sink_, store_, recovery_),
        admin_({setup.gateway, sink_, setup.reloader, callers_, store_, recovery_, snapshot_sync_}, api_) {
    net::on_fatal_error([this] { sink_.await_written(2s); });
    if (!setup.gateway.snapshots) return;
    snapshot_sync_.emplace(*setup.gateway.snapshots,
                    [&setup] { return setup.gateway.rule_set->get()->rules->needs_snapshot(); });
  }

  void run() {
    FileWatch files(setup_, sink_);
    net::handle_signals(loop_, {SIGTERM, SIGINT, SIGHUP, SIGUSR1},
                        [this, &files](int number) { on_signal(number, files); });
    Workers workers(setup_, sink_, store_, callers_);
    loop_.post([&] { net::spawn_essential("the main loop", supervise(workers)); });
    loop_.run();
  }

 private:
  net::Task<> supervise(Workers& workers) {
    net::Waiter waiter;
    waker_ = waiter.waker();
    start_services();
    co_await serve_until(waiter, Instant::max(), 1);

    log::info("shutting down");
    admin_.announce_shutdown();
    recovery_.stop_taking_turns();
    co_await serve_until(waiter, support::now() + setup_.config.shutdown_delay, 2);
    workers.drain();
    const Instant deadline = support::now() + setup_.config.shutdown_drain;
    while (!(callers_.idle() && recovery_.idle()) && support::now() < deadline && stop_signals_ < 2) {
      co_await waiter.until(support::now() + drain_poll_interval);
    }
    if (const std::size_t open = callers_.open_connections(); open > 0) {
      log::warning("closing connections that did not drain: {}", open);
    }
    loop_.finish();
  }

  void start_services() {
    recovery_.start();
    if (snapshot_sync_) snapshot_sync_->start();
    admin_port_.start();
    if (setup_.gateway.identity) {
      for (const identity::Issuer& issuer : setup_.gateway.identity->issuers) {
        if (issuer.server) net::spawn_essential("key refresh", issuer.server->keep_fresh());
      }
    }
    log::info("holdfast {} listening on {}, admin on {}, workers: {}", HOLDFAST_VERSION,
              callers_.address().to_string(), admin_port_.address().to_string(),
              setup_.gateway.settings.workers);
  }

  net::Task<> serve_until(net::Waiter& waiter, Instant end, int stop_signals) {
    while (support::now() < end && stop_signals_ < stop_signals) {
      end_idle_degradation();
      const Instant next_look = std::min<Instant>(end, support::now() + look_interval);
      co_await waiter.until(next_look);
    }
  }

  void end_idle_degradation() {
    if (!snapshot_sync_) return;
    const std::shared_ptr<const decision::RuleSet> rule_set = setup_.gateway.rule_set->get();
    for (const auto& state : rule_set->states) state->degradation.leave_if_idle(sink_);
  }

  void on_signal(int number, FileWatch& files) {
    if (number == SIGHUP) {
      files.reload_everything();
    } else if (number == SIGUSR1) {
      log::info("draining: no more replays or approvals start here");
      recovery_.stop_taking_turns();
    } else {
      ++stop_signals_;
      waker_.wake();
    }
  }

  Setup& setup_;
  net::Loop& loop_ = main_loop();
  net::Acceptor callers_;
  http1::Service admin_port_;
  evidence::Sink sink_;
  store::Store store_;
  recovery::Recovery recovery_;
  std::optional<snapshot::SnapshotSync> snapshot_sync_;
  admin::Api api_;
  admin::Admin admin_;

  net::Waker waker_;
  int stop_signals_ = 0;
};

}  // namespace

void run(Setup& setup) {
  // A closed pipe, a closed TLS peer or a file size limit must fail one write, not the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(number, SIG_IGN) == SIG_ERR) support::throw_errno("cannot ignore a signal");
  }
  if (const std::size_t limit = support::raise_descriptor_limit();
      limit < 2 * setup.config.connections) {
    log::warning("only {} files may be open, and each of limits.connections ({}) can need two",
                 limit, setup.config.connections);
  }
  Supervisor(setup).run();
  log::info("stopped");
  log::flush();
}

}  // namespace holdfast::cli
