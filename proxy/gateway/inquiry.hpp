#pragma once

#include <memory>
#include <string>
#include <variant>

#include "proxy/gateway/catalog.hpp"
#include "proxy/pdp/question.hpp"
#include "rules/request.hpp"
#include "rules/result.hpp"

namespace holdfast::gateway {

/// One worker's use of one version of the rules.
struct Edition {
  explicit Edition(std::shared_ptr<const Catalog> loaded)
      : catalog(std::move(loaded)), inputs(catalog->origins) {}

  std::shared_ptr<const Catalog> catalog;
  inputs::Fetcher inputs;
};

/// One question about one request, from its id to its record.
struct Inquiry {
  explicit Inquiry(std::shared_ptr<Edition> current);

  /// A further question about the same request.
  [[nodiscard]] Inquiry as_recheck() const;

  /// For a stored question. `stand_in` takes the name if the rules no longer have it.
  void set_operation(const std::string& name, rules::Operation& stand_in);

  [[nodiscard]] const rules::Rules& rules() const { return *edition->catalog->rules; }
  [[nodiscard]] OperationState& state() const {
    return edition->catalog->state_of(*request.operation);
  }
  [[nodiscard]] bool is_public() const {
    return request.operation->index == rules::Rules::public_routes;
  }

  std::shared_ptr<Edition> edition;
  std::string decision_id;
  /// The decision that opened the stream, for a recheck; the local allow, for a review.
  std::string first_decision_id;
  pdp::Attempt attempt = pdp::Attempt::live;
  Instant started;
  rules::Request request;
  std::string trace_id;
  /// A person's approval, which counts only if the PDP gives no answer.
  const rules::Approval* approval = nullptr;
};

/// A result, or the reason why no question was asked.
using Ruling = std::variant<rules::Decided, rules::CannotDetermine, rules::Rejection>;

Ruling ruling_of(rules::Result result);

}  // namespace holdfast::gateway
