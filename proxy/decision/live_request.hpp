#pragma once

#include "proxy/decision/decision_context.hpp"
#include "proxy/decision/shared.hpp"
#include "proxy/http/downstream.hpp"

namespace holdfast::decision {

/// A live request: an context whose caller is still on the line.
struct LiveRequest {
  LiveRequest(http::Downstream& with, std::shared_ptr<WorkerRuleSet> worker_rules, Shared& shared)
      : exchange(with),
        context(std::move(worker_rules)),
        body_memory(shared.body_memory),
        peer_is_trusted(shared.headers.trusts(with.peer().ip)) {}

  http::Downstream& exchange;
  DecisionContext context;
  support::Quota::Share body_memory;
  bool peer_is_trusted;
  /// Its path is under `/.holdfast/`.
  bool is_for_the_proxy = false;
  bool executes_once = false;
  /// These two are set only if it does.
  std::string idempotency_key;
  std::string body_sha256;
};

}  // namespace holdfast::decision
