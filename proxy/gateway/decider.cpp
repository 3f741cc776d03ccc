#include "proxy/gateway/decider.hpp"

namespace holdfast::gateway {

using rules::CannotDetermine;
using rules::Rejection;

Decider::Decider(Shared& shared, evidence::Sink& sink, store::Store& store, std::size_t worker)
    : shared_(shared), pdp_(shared.pdp, worker) {
  if (shared.snapshots) local_.emplace(shared, *shared.snapshots, sink, store);
}

std::shared_ptr<Edition> Decider::edition() {
  if (const std::uint64_t version = shared_.catalog->version(); version != edition_version_) {
    edition_ = std::make_shared<Edition>(shared_.catalog->get());
    edition_version_ = version;
  }
  return edition_;
}

io::Task<Ruling> Decider::decide(const Inquiry& inquiry, io::Waiter& waiter) {
  const rules::Request& request = inquiry.request;
  const rules::Operation& operation = *request.operation;
  pdp::Question question{request, inquiry.decision_id, inquiry.attempt};
  question.insists = inquiry.approval != nullptr;

  if (operation.authzen.resource_id && shared_.settings.pdp.protocol == rules::Protocol::authzen) {
    auto id = operation.authzen.resource_id->fill(request);
    if (auto* rejection = std::get_if<Rejection>(&id)) co_return std::move(*rejection);
    question.resource_id = std::get<std::string>(std::move(id));
  }
  std::optional<rules::Result> result;
  if (!operation.inputs.empty()) {
    inputs::Facts facts = co_await inquiry.edition->inputs.gather(request, waiter);
    if (auto* rejection = std::get_if<Rejection>(&facts)) co_return std::move(*rejection);
    if (auto* failure = std::get_if<CannotDetermine>(&facts)) result = std::move(*failure);
    if (!result) question.inputs = std::get<std::vector<rules::Capture>>(std::move(facts));
  }
  if (!result) result = co_await ask_pdp(inquiry, question, waiter);

  // No outage rule applies to a kept request: only the PDP's allow or an approval executes one.
  auto* outage = std::get_if<CannotDetermine>(&*result);
  // A question that shutdown cut short says nothing about the PDP.
  if (outage != nullptr && inquiry.approval != nullptr && !io::Loop::current().finishing()) {
    result = inquiry.approval->answer(std::move(*outage), io::now());
  } else if (outage != nullptr && operation.outage.local && local_ &&
             inquiry.attempt != pdp::Attempt::deferred) {
    result = co_await local_->decide(inquiry, question, *operation.outage.local, std::move(*outage),
                                     waiter);
  }
  co_return ruling_of(std::move(*result));
}

io::Task<rules::Result> Decider::ask_pdp(const Inquiry& inquiry, const pdp::Question& question,
                                         io::Waiter& waiter) {
  io::Task<rules::Result> asking = pdp_.ask(question, inquiry.state().circuit, waiter);
  return local_ ? local_->witness(inquiry, std::move(asking)) : std::move(asking);
}

}  // namespace holdfast::gateway
