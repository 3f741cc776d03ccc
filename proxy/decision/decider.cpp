#include "proxy/decision/decider.hpp"

namespace holdfast::decision {

using rules::CannotDetermine;
using rules::Rejection;

Decider::Decider(Shared& shared, evidence::Sink& sink, store::Store& store, std::size_t worker)
    : shared_(shared), sink_(sink), pdp_(shared.pdp, worker) {
  if (shared.snapshots) local_.emplace(shared, *shared.snapshots, sink, store);
}

std::shared_ptr<WorkerRuleSet> Decider::worker_rules() {
  if (const std::uint64_t version = shared_.rule_set->version(); version != rules_version_) {
    rules_ =
        std::make_shared<WorkerRuleSet>(shared_.rule_set->get(), shared_.settings.cache_size());
    rules_version_ = version;
  }
  return rules_;
}

net::Task<Decision> Decider::decide(const DecisionContext& context, net::Waiter& waiter) {
  const rules::Request& request = context.request;
  const rules::Operation& operation = *request.operation;
  pdp::Question question{request, context.decision_id, context.attempt};
  question.insists = context.approving != nullptr;
  question.caller = context.caller;
  Share memory({&shared_.memory, context.caller});
  question.memory = &memory;

  if (operation.authzen.resource_id && shared_.settings.pdp.protocol == rules::Protocol::authzen) {
    auto id = operation.authzen.resource_id->fill(request);
    if (auto* rejection = std::get_if<Rejection>(&id)) co_return decision_on(std::move(*rejection));
    question.resource_id = std::get<std::string>(std::move(id));
  }
  std::optional<rules::Result> result;
  if (!operation.inputs.empty()) {
    inputs::Facts facts = co_await context.worker_rules->inputs.gather(request, memory, waiter);
    if (auto* rejection = std::get_if<Rejection>(&facts))
      co_return decision_on(std::move(*rejection));
    if (auto* failure = std::get_if<CannotDetermine>(&facts)) result = std::move(*failure);
    if (!result) question.inputs = std::get<std::vector<rules::Capture>>(std::move(facts));
  }
  const bool has_inputs = !result;
  if (has_inputs) result = co_await ask_pdp(context, question, waiter);

  // No outage rule applies to a kept request: only the PDP's allow or an approval executes one.
  auto* outage = std::get_if<CannotDetermine>(&*result);
  // A question that shutdown cut short says nothing about the PDP.
  if (outage != nullptr && context.approving != nullptr && context.approving->is_overruled) {
    outage->detail = "the policy has already withheld this request, so only its allow can run it";
  } else if (outage != nullptr && context.approving != nullptr && !outage->hides_refusal &&
             !net::Loop::current().finishing()) {
    if (has_inputs) context.approving->inputs = std::move(question.inputs);
    context.approving->resource_id = std::move(question.resource_id);
    result = context.approving->approval.answer(std::move(*outage), support::now());
  } else if (outage != nullptr && !outage->hides_refusal && operation.outage.local && local_ &&
             context.attempt != pdp::Attempt::deferred) {
    result = co_await local_->decide(context, question, *operation.outage.local, std::move(*outage),
                                     waiter);
  }
  Decision decision = decision_on(result_of(std::move(*result)));
  // A replay's records go by way of the store, where they must not pile up without end.
  const bool is_replay = context.attempt == pdp::Attempt::deferred;
  if (!decision.permit ||
      (is_replay ? sink_.has_room_for_stored() : sink_.has_room(context.caller)))
    co_return decision;
  co_return decision_on(
      CannotDetermine(rules::cause::evidence_unavailable, rules::Fault::not_the_pdps_health));
}

net::Task<rules::Result> Decider::ask_pdp(const DecisionContext& context, pdp::Question& question,
                                          net::Waiter& waiter) {
  question.wants_provenance = local_.has_value();
  question.policy_headers = context.rules().policy_headers;
  net::Task<rules::Result> asking = pdp_.ask(question, context.state().circuit, waiter);
  return local_ ? local_->witness(context, std::move(asking)) : std::move(asking);
}

}  // namespace holdfast::decision
