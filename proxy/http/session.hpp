#pragma once

#include <functional>

#include "proxy/http/downstream.hpp"
#include "proxy/http/limits.hpp"
#include "proxy/net/connection_table.hpp"

namespace holdfast::http {

/// Must respond before it ends, and call `charge_to` before it does any work. It is also given
/// requests that have a `problem`.
using Handler = std::function<net::Task<>(Downstream&)>;

/// A caller's connection, for as long as it is open.
struct Session {
  Session(net::ConnectionTable::Slot&& place, const ServerLimits& server_limits,
          support::FairQuota& server_memory, const bool& server_draining)
      : slot(std::move(place)),
        limits(server_limits),
        memory(server_memory),
        draining(server_draining) {}

  net::Waiter waiter;
  net::Stream stream{waiter};
  /// After the stream, so that it goes first.
  net::ConnectionTable::Slot slot;
  Peer peer;
  const ServerLimits& limits;
  support::FairQuota& memory;
  const bool& draining;
};

}  // namespace holdfast::http
