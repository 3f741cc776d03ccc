#include "proxy/cli/fleet_command.hpp"

#include <csignal>

#include "proxy/http1/service.hpp"
#include "proxy/net/signals.hpp"
#include "proxy/support/log.hpp"
#include "proxy/support/machine.hpp"
#include "proxy/support/terminal.hpp"

namespace holdfast::cli {
namespace {

constexpr http1::Service::Limits fleet_limits{.connections = 1000, .memory = 128 * mebibyte};
constexpr std::chrono::milliseconds file_poll_interval{250};

net::Task<> serve_fleet(FleetSetup& setup, http1::Service& port) {
  net::Loop& loop = net::Loop::current();
  net::handle_signals(loop, {SIGTERM, SIGINT, SIGHUP}, [&](int number) {
    number == SIGHUP ? setup.reloader.reload_everything() : loop.finish();
  });
  setup.fleet.start();
  port.start();
  log::info("holdfast {} fleet listening on {}", HOLDFAST_VERSION, port.address().to_string());
  net::Waiter waiter;
  while (!loop.finishing()) {
    setup.reloader.poll();
    co_await waiter.pause_until(support::now() + file_poll_interval);
  }
}

}  // namespace

FleetSetup::FleetSetup(const formats::FileRef& file, formats::Problems& problems)
    : config(config::read_fleet_config(file, problems)), fleet(config.fleet, reloader, problems) {
  if (config.listening.tls) tls = http::load_tls(*config.listening.tls, reloader, problems);
}

int run_fleet(const std::string& config_file) {
  formats::Problems problems;
  FleetSetup setup({config_file, {"--config"}}, problems);
  terminal::print(problems);
  if (!problems.empty()) return 1;
  net::ignore_write_signals();
  support::raise_descriptor_limit();
  // Never destroyed, since signals can arrive until the process has gone.
  static auto* const loop = new net::Loop();
  http1::Service port(net::listen_on(setup.config.listening.address, "the fleet's page"),
                      fleet_limits, setup.tls,
                      [&](http::Downstream& caller) { return setup.fleet.serve(caller); });
  loop->post([&] { net::spawn_essential("the fleet", serve_fleet(setup, port)); });
  loop->run();
  log::info("stopped");
  log::flush();
  return 0;
}

}  // namespace holdfast::cli
