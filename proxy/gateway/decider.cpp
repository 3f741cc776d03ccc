#include "proxy/gateway/decider.hpp"

namespace holdfast::gateway {

using rules::CannotDetermine;
using rules::Rejection;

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

  if (operation.authzen.resource_id && shared_.settings.pdp.protocol == rules::Protocol::authzen) {
    auto id = operation.authzen.resource_id->fill(request);
    if (auto* rejection = std::get_if<Rejection>(&id)) co_return std::move(*rejection);
    question.resource_id = std::get<std::string>(std::move(id));
  }
  if (!operation.inputs.empty()) {
    inputs::Facts facts = co_await inquiry.edition->inputs.gather(request, waiter);
    if (auto* rejection = std::get_if<Rejection>(&facts)) co_return std::move(*rejection);
    if (auto* failure = std::get_if<CannotDetermine>(&facts)) co_return std::move(*failure);
    question.inputs = std::get<std::vector<rules::Capture>>(std::move(facts));
  }
  rules::Result result = co_await pdp_.ask(question, inquiry.state().circuit, waiter);
  co_return std::visit([](auto& answer) { return Ruling(std::move(answer)); }, result);
}

}  // namespace holdfast::gateway
