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

void DecisionContext::renew_id() {
  if (first_decision_id.empty()) first_decision_id = decision_id;
  decision_id = support::random_id();
}

void DecisionContext::set_stored_operation(const std::string& name) {
  caller = background;
  stored_route = std::make_shared<StoredRoute>();
  rules::Operation& former = stored_route->former_operation;
  former.name = name;
  former.asks_as_envoy = former.shows_all_headers = rules().asks_as_envoy();
  request.operation = rules().find(name);
  if (request.operation == nullptr) request.operation = &former;
}

void DecisionContext::adopt_request(const DecisionContext& other) {
  worker_rules = other.worker_rules;
  stored_route = other.stored_route;
  request = other.request;
}

Result result_of(rules::Result result) {
  return std::visit([](auto& answer) { return Result(std::move(answer)); }, result);
}

}  // namespace holdfast::decision
