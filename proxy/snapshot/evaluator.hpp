#pragma once

#include <optional>

#include <span>
#include "proxy/http/client.hpp"
#include "proxy/snapshot/snapshots.hpp"
#include "rules/result.hpp"

namespace holdfast::snapshot {

/// Puts questions to the active snapshot, from one loop.
class Evaluator {
 public:
  explicit Evaluator(const Settings& settings);

  net::Task<rules::Result> ask(const Active& active, const rules::GatePass& pass,
                               std::string_view question,
                               std::span<const std::string> policy_headers, net::Waiter& waiter,
                               Instant deadline);

 private:
  rules::Protocol protocol_;
  rules::BuiltinErrors builtin_errors_;
  std::string target_;
  std::string lenient_target_;
  std::shared_ptr<http::Client> client_;
  std::string client_socket_;
};

}  // namespace holdfast::snapshot
