#pragma once

#include <optional>
#include <string>

#include "proxy/decision/decision_context.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/http/grpc.hpp"
#include "proxy/store/record.hpp"

namespace holdfast::decision {

/// What became of a question. The response, the evidence and the metrics are all made from this,
/// so they cannot disagree.
struct Report {
  rules::ResultName result = rules::ResultName::none;
  rules::Disposition disposition = rules::Disposition::rejected;
  rules::Outcome outcome = rules::Outcome::none;
  /// Zero until it is known.
  int status = 0;
  /// The upstream's own.
  std::optional<http::grpc::Code> grpc_status;
  std::string reason;
  std::string policy_revision;
  std::optional<rules::CannotDetermine> failure;
  std::shared_ptr<const rules::LocalDecision> local;
  std::shared_ptr<const rules::ApprovedDecision> approved;
  std::shared_ptr<const rules::PolicyResponse> policy_response;
  /// For operators; a rejection's is also the caller's.
  std::string detail;

  /// The stored request that this is about, if any.
  std::string request_id;
  std::optional<rules::RequestState> state;
  std::optional<WallTime> expires;
  /// Why that request was kept.
  std::string kept_for;
  /// Whom it was escalated to.
  std::string authority;
  std::string execution_id;
  /// It would have been stored, had its caller sent `Prefer: respond-async`.
  bool lacked_prefer = false;
};

/// A report, and the permit if the request may be forwarded.
struct Decision {
  /// False for what is refused whatever is stored, and whatever the outage rule says.
  [[nodiscard]] bool concerns_the_store() const;

  Report report;
  std::optional<rules::Permit> permit;
};

/// The one place that gives each result its consequence.
Decision decision_on(Result result);

void note_failure(Report& report, const http::Failure& failure);

void describe(Report& report, const store::Record& record);

}  // namespace holdfast::decision
