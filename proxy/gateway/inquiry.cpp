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

}  // namespace holdfast::gateway
