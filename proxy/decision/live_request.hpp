#pragma once

#include <variant>

#include "proxy/decision/report.hpp"
#include "proxy/decision/shared.hpp"
#include "proxy/http/downstream.hpp"
#include "proxy/http/rpc.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::decision {

/// A request whose caller is waiting for the response.
struct LiveRequest {
  LiveRequest(http::Downstream& from, std::shared_ptr<WorkerRuleSet> worker_rules, Shared& shared)
      : caller(from),
        context(std::move(worker_rules)),
        rpc(http::rpc_of(from.head().headers)),
        body_memory({&shared.body_memory}) {}

  /// Whether its body may be a stream of messages that never ends. gRPC-Web's always does.
  [[nodiscard]] bool may_be_rpc_stream() const {
    return rpc == http::Rpc::connect_stream ||
           (rpc == http::Rpc::grpc && !context.request.operation->is_unary_grpc);
  }
  /// A client that has not asked for a later answer takes a 202 for success.
  [[nodiscard]] bool understands_202() const {
    return !context.request.operation->outage.require_prefer || http::prefers_async(caller.head());
  }
  /// Call just before it is sent. Passes on what is left of the caller's own timeout.
  [[nodiscard]] std::optional<http::Failure> check_still_wanted();

  [[nodiscard]] store::Client store_client() const { return {caller.waiter(), context.caller}; }

  http::Downstream& caller;
  DecisionContext context;
  http::Rpc rpc;
  /// The head as the upstream would get it, without the authority.
  http::RequestHead outgoing;
  Share body_memory;
  /// For a stored answer, until it has been sent.
  std::shared_ptr<void> stored_memory;
  bool peer_is_trusted = false;
  bool executes_once = false;
  /// These three are set only if it does, or might.
  std::string idempotency_key;
  std::string body_sha256;
  std::string meaning;
  /// Why the store could not say whether it is a repeat. It must not be sent then.
  std::optional<rules::CannotDetermine> repeat_doubt;

  /// How many times the PDP has been asked whether it may be sent.
  int questions = 0;
  Report report;
  /// The decision is in the evidence, or has committed with a change to the store.
  bool is_recorded = false;
  /// It has been given to the upstream or to the store.
  bool may_have_taken_effect = false;
};

/// The report still has to be recorded, unless `is_recorded`, and made into a response.
struct OwnResponse {};
/// The caller has had all that it will get, and the request has been recorded and counted.
struct Answered {};
/// The allow expired while the upstream was being reached. Nothing was sent.
struct PermitExpired {};

/// What is left to do once an action has been carried out. A `Response` needs only to be sent.
using Ending = std::variant<OwnResponse, http::Response, Answered, PermitExpired>;

}  // namespace holdfast::decision
