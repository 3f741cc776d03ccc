#pragma once

#include <memory>
#include <vector>

#include "proxy/cli/setup.hpp"
#include "proxy/evidence/sink.hpp"
#include "proxy/net/acceptor.hpp"

namespace holdfast::cli {

/// The threads that serve callers. The first also accepts, and deals connections out in turn.
class Workers {
 public:
  Workers(Setup& setup, evidence::Sink& sink, store::Store& store, net::Acceptor& acceptor);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  /// Cuts short whatever is still running, and waits for the threads.
  ~Workers();

  /// Stops accepting, and lets each connection end after its present request.
  void drain();

 private:
  struct Worker;

  void deal(net::Accepted accepted);

  net::Acceptor& acceptor_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::size_t dealt_ = 0;
};

}  // namespace holdfast::cli
