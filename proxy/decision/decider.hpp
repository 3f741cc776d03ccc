#pragma once

#include "proxy/decision/decision_context.hpp"
#include "proxy/decision/local_evaluation.hpp"
#include "proxy/decision/report.hpp"
#include "proxy/decision/shared.hpp"

namespace holdfast::decision {

/// The one decision path. Live requests, rechecks, re-evaluations and approvals all take it, and it
/// sees no socket of theirs.
class Decider {
 public:
  Decider(Shared& shared, evidence::Sink& sink, store::Store& store, std::size_t worker);

  /// The rules in force now.
  std::shared_ptr<WorkerRuleSet> worker_rules();

  /// Gives no permit for what could not be recorded.
  net::Task<Decision> decide(const DecisionContext& context, net::Waiter& waiter);

  /// For a question that is already whole, and that no outage rule applies to.
  net::Task<rules::Result> ask_pdp(const DecisionContext& context, pdp::Question& question,
                                   net::Waiter& waiter);

 private:
  Shared& shared_;
  evidence::Sink& sink_;
  pdp::Client pdp_;
  std::optional<LocalEvaluation> local_;
  std::shared_ptr<WorkerRuleSet> rules_;
  std::uint64_t rules_version_ = 0;
};

}  // namespace holdfast::decision
