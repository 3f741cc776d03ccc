#include "proxy/durable/repeats.hpp"

#include "proxy/decision/stored_identity.hpp"
#include "proxy/durable/contents.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/durable/stored_response.hpp"
#include "proxy/store/repeats.hpp"

namespace holdfast::durable {
namespace {

using decision::Ending;
using decision::LiveRequest;
using decision::Report;
using decision::Services;

/// A denial of a repeat is also one of the request that is waiting.
net::Task<> deny(Services& services, LiveRequest& live, const store::Record& earlier) {
  store::Dismissal denial{earlier.id, rules::RequestState::denied, live.report.reason, ""};
  denial.occasion.attempt = {"denied", {}, {}, live.report.reason, "its caller sent it again", {}};
  const auto stored = co_await services.store.dismiss(denial, live.store_client());
  const auto* changed = std::get_if<store::Changed>(&stored);
  if (changed != nullptr && changed->record) describe(live.report, *changed->record);
}

net::Task<Ending> answer_completed(Services& services, LiveRequest& live,
                                   const store::Record& earlier) {
  auto stored = co_await read_contents(services.store, earlier, live.context.worker_rules,
                                       live.caller.memory().account(), live.caller.waiter());
  if (const auto* failure = std::get_if<rules::CannotDetermine>(&stored)) {
    note_store_failure(live, *failure);
    co_return decision::OwnResponse{};
  }
  auto& contents = std::get<store::Contents>(stored);
  StoredRequest first(contents, live.context.worker_rules, pdp::Attempt::live);
  if (first.is_asked_like(live.context.request))
    co_return answer_from_store(services, live, contents);
  // Among all its headers, a retry nearly always has one that differs, such as a trace's.
  if (contents.response && !first.obstacle && live.context.request.operation->shows_all_headers) {
    // The retry's own allow has a record too, although it is not what shows the answer.
    live.report.disposition = rules::Disposition::repeat;
    services.recorder.decision(live.context, live.report);
    live.context.renew_id();
    co_return co_await answer_if_allowed_now(services, live, first, contents);
  }
  contents.response.reset();
  co_return answer_from_store(services, live, contents);
}

}  // namespace

net::Task<Ending> answer_repeat(Services& services, LiveRequest& live, const store::Record& own,
                                const store::Record& earlier) {
  Report& report = live.report;
  const bool identical = store::is_same_request(own, earlier);
  // In another tenant the same id can be another person.
  if (identical || decision::is_of_tenant(earlier, *live.context.request.subject))
    describe(report, earlier);
  if (report.result == rules::ResultName::denied) {
    // Under another name it was another question, perhaps from rules that are out of date.
    if (identical && is_waiting(earlier.state) && earlier.operation == own.operation)
      co_await deny(services, live, earlier);
    co_return decision::OwnResponse{};
  }
  if (identical && earlier.state == rules::RequestState::completed &&
      report.result == rules::ResultName::allowed && !live.context.request.subject->is_unproven)
    co_return co_await answer_completed(services, live, earlier);
  report.disposition = rules::Disposition::repeat;
  report.status = is_waiting(earlier.state) && live.understands_202() ? 202 : 409;
  if (!identical) report.status = 422;
  co_return decision::OwnResponse{};
}

void note_store_failure(LiveRequest& live, const rules::CannotDetermine& failure) {
  Report failed = decision::decision_on(failure).report;
  if (live.report.failure) failed.detail += "; before that, " + live.report.failure->cause;
  live.report = std::move(failed);
}

}  // namespace holdfast::durable
