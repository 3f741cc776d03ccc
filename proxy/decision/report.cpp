#include "proxy/decision/report.hpp"

#include "formats/overloaded.hpp"

namespace holdfast::decision {

using rules::Disposition;
using rules::ResultName;

Decision decision_on(Result result) {
  Decision decision;
  Report& report = decision.report;
  const auto conclude = [&](ResultName name, Disposition disposition, int status) {
    report.result = name;
    report.disposition = disposition;
    report.status = status;
  };
  const Overloaded on_verdict{
      [&](rules::Allowed& allowed) {
        if (allowed.permit.authority() == rules::Authority::public_route) {
          conclude(ResultName::none, Disposition::passed, 0);
        } else {
          conclude(ResultName::allowed, Disposition::executed, 0);
        }
        decision.permit = std::move(allowed.permit);
      },
      [&](rules::Denied& /*denied*/) {
        conclude(ResultName::denied, Disposition::denied,
                 report.policy_response ? report.policy_response->status : 403);
      },
      [&](rules::Pending& /*pending*/) {
        conclude(ResultName::pending, Disposition::pending, 409);
      },
  };
  const Overloaded on_result{
      [&](rules::Decided& decided) {
        report.reason = std::move(decided.reason);
        report.policy_revision = std::move(decided.policy_revision);
        report.local = std::move(decided.local);
        report.approved = std::move(decided.approved);
        report.policy_response = std::move(decided.response);
        std::visit(on_verdict, decided.verdict);
      },
      [&](rules::CannotDetermine& failure) {
        conclude(ResultName::cannot_determine, Disposition::unavailable, 503);
        report.detail = failure.detail;
        report.failure = std::move(failure);
      },
      [&](rules::Rejection& rejection) {
        conclude(ResultName::none, Disposition::rejected, rejection.status);
        report.detail = std::move(rejection.detail);
      },
  };
  std::visit(on_result, result);
  return decision;
}

void note_failure(Report& report, const http::Failure& failure) {
  report.status = failure.status();
  report.outcome =
      failure.may_have_arrived ? rules::Outcome::indeterminate : rules::Outcome::not_delivered;
  report.detail = failure.detail;
}

void describe(Report& report, const store::Record& record) {
  report.request_id = record.id;
  report.state = record.state;
  report.expires = record.expires;
  report.kept_for = record.cause;
  report.authority = record.authority;
}

bool Decision::concerns_the_store() const {
  const bool cannot_record = report.failure &&
                             report.failure->fault != rules::Fault::declared_by_policy &&
                             report.failure->cause == rules::cause::evidence_unavailable;
  return report.disposition != Disposition::rejected && !cannot_record;
}

}  // namespace holdfast::decision
