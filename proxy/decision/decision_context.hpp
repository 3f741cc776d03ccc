#pragma once

#include <memory>
#include <string>
#include <variant>

#include "proxy/decision/caller.hpp"
#include "proxy/decision/rule_set.hpp"
#include "proxy/pdp/question.hpp"
#include "rules/request.hpp"
#include "rules/result.hpp"

namespace holdfast::decision {

/// One worker's use of one version of the rules.
struct WorkerRuleSet {
  WorkerRuleSet(std::shared_ptr<const RuleSet> loaded, std::size_t cache_size)
      : rule_set(std::move(loaded)), inputs(rule_set->origins, cache_size) {}

  std::shared_ptr<const RuleSet> rule_set;
  inputs::Fetcher inputs;
};

/// What a stored request points to, in place of parts of the rules that it was accepted under.
struct StoredRoute {
  rules::Operation former_operation;
  rules::Pattern pattern;
};

/// A person's approval, which counts only if the PDP gives no answer.
struct Approving {
  const rules::Approval& approval;
  /// The policy has already answered about this request, and not with an allow.
  bool is_overruled = false;
  /// Filled in if it did count, for the review. Nothing if the inputs could not be had.
  std::optional<std::vector<rules::Capture>> inputs{};
  std::string resource_id{};
};

/// One question about one request, from its id to its record.
struct DecisionContext {
  explicit DecisionContext(std::shared_ptr<WorkerRuleSet> current);

  /// A further question about the same request.
  [[nodiscard]] DecisionContext as_recheck() const;

  /// Takes a new id, for asking again about a request that has not been sent.
  void renew_id();

  /// For a stored question. `stored_route` takes the name if the rules no longer have it.
  void set_stored_operation(const std::string& name);
  /// Asks about another context's request from now on.
  void adopt_request(const DecisionContext& other);

  [[nodiscard]] const rules::Rules& rules() const { return *worker_rules->rule_set->rules; }
  [[nodiscard]] OperationState& state() const {
    return worker_rules->rule_set->state_of(*request.operation);
  }
  [[nodiscard]] bool is_public() const {
    return request.operation->index == rules::Rules::public_routes;
  }

  std::shared_ptr<WorkerRuleSet> worker_rules;
  std::string decision_id;
  /// The decision that opened the stream, for a recheck; the local allow or the approval, for a
  /// review; the allow that expired unused, for a live request that is asked about again.
  std::string first_decision_id;
  pdp::Attempt attempt = pdp::Attempt::live;
  Instant started;
  rules::Request request;
  /// Null unless the request came from the store.
  std::shared_ptr<StoredRoute> stored_route;
  std::string trace_id;
  rules::CallerId caller = strangers;
  Approving* approving = nullptr;
};

/// A result, or the reason why no question was asked.
using Result = std::variant<rules::Decided, rules::CannotDetermine, rules::Rejection>;

Result result_of(rules::Result result);

}  // namespace holdfast::decision
