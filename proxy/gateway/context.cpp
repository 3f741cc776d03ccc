#include "proxy/gateway/context.hpp"

#include "proxy/gateway/responses.hpp"

namespace holdfast::gateway {

Verdict Context::weigh(Ruling ruling, const Inquiry& inquiry) const {
  Verdict verdict = verdict_on(std::move(ruling));
  if (!verdict.permit || inquiry.is_public() || recorder.can_record()) return verdict;
  return verdict_on(rules::CannotDetermine(rules::cause::evidence_unavailable,
                                           rules::Fault::not_the_pdps_health));
}

io::Task<> Context::refuse(Visit& visit, const Report& report) {
  recorder.decision(visit.inquiry, report);
  if (report.outcome != rules::Outcome::none && !http::is_safe(visit.exchange.head().method)) {
    recorder.execution(visit.inquiry, report);
  }
  return answer(visit, report);
}

io::Task<> Context::answer(Visit& visit, const Report& report) {
  recorder.count(visit.inquiry, report);
  return visit.exchange.respond(
      own_response(visit.inquiry, report, visit.exchange.head(), shared.settings));
}

}  // namespace holdfast::gateway
