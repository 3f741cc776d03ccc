#include "proxy/decision/services.hpp"

#include "proxy/gateway/responses.hpp"

namespace holdfast::decision {

Decision Services::weigh(Result ruling, const DecisionContext& context) const {
  Decision verdict = decision_on(std::move(ruling));
  if (!verdict.permit || context.is_public() || recorder.can_record()) return verdict;
  return decision_on(rules::CannotDetermine(rules::cause::evidence_unavailable,
                                           rules::Fault::not_the_pdps_health));
}

net::Task<> Services::refuse(LiveRequest& live, const Report& report) {
  recorder.decision(live.context, report);
  if (report.outcome != rules::Outcome::none && !http::is_safe(live.caller.head().method)) {
    recorder.execution(live.context, report);
  }
  return answer(live, report);
}

net::Task<> Services::answer(LiveRequest& live, const Report& report) {
  recorder.count(live.context, report);
  return live.caller.respond(
      own_response(live.context, report, live.caller.head(), shared.settings));
}

}  // namespace holdfast::decision
