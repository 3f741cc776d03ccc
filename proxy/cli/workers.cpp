#include "proxy/cli/workers.hpp"

#include <thread>

#include "proxy/gateway/gateway.hpp"
#include "proxy/http1/server.hpp"

namespace holdfast::cli {

struct Workers::Worker {
  Worker(Setup& setup, evidence::Sink& sink, store::Store& store, std::size_t index)
      : gateway(setup.gateway, sink, store, index),
        server(setup.config.server, setup.main_tls,
               [this](http::Downstream& exchange) { return gateway.serve(exchange); }),
        thread([this] { loop.run(); }) {}

  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { finish(); }

  void finish() {
    if (!thread.joinable()) return;
    loop.finish();
    thread.join();
  }

  net::Loop loop;
  gateway::Gateway gateway;
  http1::Server server;
  std::thread thread;
};

Workers::Workers(Setup& setup, evidence::Sink& sink, store::Store& store, net::Acceptor& acceptor)
    : acceptor_(acceptor) {
  for (std::size_t index = 0; index < setup.gateway.settings.workers; ++index) {
    workers_.push_back(std::make_unique<Worker>(setup, sink, store, index));
  }
  workers_.front()->loop.post([this] {
    net::spawn(acceptor_.run([this](net::Accepted accepted) { deal(std::move(accepted)); }));
  });
}

// In order, so that the one that accepts has stopped before any other goes.
Workers::~Workers() {
  for (const auto& worker : workers_) worker->finish();
}

void Workers::deal(net::Accepted accepted) {
  Worker& worker = *workers_[dealt_++ % workers_.size()];
  if (&worker == workers_.front().get()) {
    worker.server.adopt(std::move(accepted));
    return;
  }
  worker.loop.post([&worker, dealt = std::make_shared<net::Accepted>(std::move(accepted))] {
    worker.server.adopt(std::move(*dealt));
  });
}

void Workers::drain() {
  workers_.front()->loop.post([this] { acceptor_.stop(); });
  for (const auto& worker : workers_) {
    worker->loop.post([&server = worker->server] { server.drain(); });
  }
}

}  // namespace holdfast::cli
