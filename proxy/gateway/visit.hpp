#pragma once

#include "proxy/gateway/inquiry.hpp"
#include "proxy/gateway/shared.hpp"
#include "proxy/http/exchange.hpp"

namespace holdfast::gateway {

/// A live request: an inquiry whose caller is still on the line.
struct Visit {
  Visit(http::Exchange& with, std::shared_ptr<Edition> edition, Shared& shared)
      : exchange(with),
        inquiry(std::move(edition)),
        body_memory(shared.body_memory),
        peer_is_trusted(shared.headers.trusts(with.peer().ip)) {}

  http::Exchange& exchange;
  Inquiry inquiry;
  io::Allowance::Share body_memory;
  bool peer_is_trusted;
  /// Its path is under `/.holdfast/`.
  bool is_for_the_proxy = false;
  bool executes_once = false;
  /// These two are set only if it does.
  std::string idempotency_key;
  std::string body_sha256;
};

}  // namespace holdfast::gateway
