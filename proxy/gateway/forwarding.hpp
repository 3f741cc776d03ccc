#pragma once

#include "proxy/decision/services.hpp"
#include "proxy/gateway/intake.hpp"
#include "proxy/http/exchange.hpp"

namespace holdfast::gateway {

/// Streams one request to the protected service and its response back, and records both.
class Forwarding {
 public:
  Forwarding(decision::Services& services, Intake& intake, decision::LiveRequest& live);

  /// After `PermitExpired` it may be called again, and still has its connection.
  net::Task<decision::Ending> run(rules::Permit permit);

 private:
  net::Task<std::optional<Instant>> recheck();
  void record_decision();

  decision::Services& services_;
  Intake& intake_;
  decision::LiveRequest& live_;
  bool only_reads_;
  http::Exchange exchange_;
};

}  // namespace holdfast::gateway
