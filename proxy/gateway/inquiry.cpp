#include "proxy/gateway/inquiry.hpp"

#include "proxy/io/random.hpp"

namespace holdfast::gateway {

Inquiry::Inquiry(std::shared_ptr<Edition> current)
    : edition(std::move(current)), decision_id(io::random_id()), started(io::now()) {
  request.operation = &rules().operations[rules::Rules::unclassified];
}

Inquiry Inquiry::as_recheck() const {
  Inquiry next = *this;
  next.first_decision_id = std::exchange(next.decision_id, io::random_id());
  next.attempt = pdp::Attempt::recheck;
  return next;
}

void Inquiry::set_operation(const std::string& name, rules::Operation& stand_in) {
  request.operation = rules().find(name);
  if (request.operation != nullptr) return;
  stand_in.name = name;
  request.operation = &stand_in;
}

Ruling ruling_of(rules::Result result) {
  return std::visit([](auto& answer) { return Ruling(std::move(answer)); }, result);
}

}  // namespace holdfast::gateway
