#include "proxy/gateway/inquiry.hpp"

#include "proxy/io/random.hpp"

namespace holdfast::gateway {

Inquiry::Inquiry(std::shared_ptr<Edition> current)
    : edition(std::move(current)), decision_id(io::random_id()), started(io::now()) {
  request.operation = &rules().operations[rules::Rules::unclassified];
}

void Inquiry::renew(pdp::Attempt next) {
  if (first_decision_id.empty()) first_decision_id = decision_id;
  decision_id = io::random_id();
  attempt = next;
}

}  // namespace holdfast::gateway
