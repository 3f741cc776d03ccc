#include "proxy/decision/decision_context.hpp"

#include "proxy/support/random.hpp"

namespace holdfast::decision {

DecisionContext::DecisionContext(std::shared_ptr<WorkerRuleSet> current)
    : worker_rules(std::move(current)), decision_id(support::random_id()), started(support::now()) {
  request.operation = &rules().operations[rules::Rules::unclassified];
}

DecisionContext DecisionContext::as_recheck() const {
  DecisionContext next = *this;
  next.first_decision_id = std::exchange(next.decision_id, support::random_id());
  next.attempt = pdp::Attempt::recheck;
  return next;
}

void DecisionContext::set_operation(const std::string& name, rules::Operation& stand_in) {
  request.operation = rules().find(name);
  if (request.operation != nullptr) return;
  stand_in.name = name;
  request.operation = &stand_in;
}

Result result_of(rules::Result result) {
  return std::visit([](auto& answer) { return Result(std::move(answer)); }, result);
}

}  // namespace holdfast::decision
