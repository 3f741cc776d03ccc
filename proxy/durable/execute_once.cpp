#include "proxy/durable/execute_once.hpp"

#include "proxy/decision/stored_identity.hpp"
#include "proxy/durable/execution.hpp"
#include "proxy/durable/repeats.hpp"
#include "proxy/durable/stored_request.hpp"

namespace holdfast::durable {
namespace {

using decision::Ending;
using decision::LiveRequest;
using decision::Report;
using decision::Services;
using rules::CannotDetermine;
using Admission = store::Stored<store::Admitted>;

/// Commits the request, with `intended` as its decision record.
net::Task<Admission> admit(Services& services, LiveRequest& live, const store::Record& record,
                           const Report& intended, std::optional<Duration> wait) {
  store::Admission admission;
  admission.record = record;
  admission.request = pack(live, services.shared, wait.has_value());
  admission.wait = wait;
  admission.evidence = decision_record(live.context, intended);
  services.recorder.note_stored(live.context, admission.evidence.size());
  if (wait) services.shared.open_operations.add(record.operation);
  live.may_have_taken_effect = true;
  return services.store.write(live.store_client(), store::admit, std::move(admission));
}

bool is_accepted(const Admission& admission) {
  const auto* admitted = std::get_if<store::Admitted>(&admission);
  return admitted != nullptr && admitted->outcome == store::Admitted::Outcome::accepted;
}

bool is_in_doubt(const Admission& admission) {
  const auto* failure = std::get_if<CannotDetermine>(&admission);
  return failure != nullptr && failure->cause == rules::cause::store_indeterminate;
}

void adopt(LiveRequest& live, Report intended, const Admission& accepted) {
  live.report = std::move(intended);
  live.is_recorded = true;
  describe(live.report, std::get<store::Admitted>(accepted).record);
}

net::Task<Ending> answer_unaccepted(Services& services, LiveRequest& live,
                                    const store::Record& record, const Admission& admission) {
  using Outcome = store::Admitted::Outcome;
  if (const auto* failure = std::get_if<CannotDetermine>(&admission)) {
    note_store_failure(live, *failure);
    if (is_in_doubt(admission)) live.report.request_id = record.id;
    co_return decision::OwnResponse{};
  }
  const auto& admitted = std::get<store::Admitted>(admission);
  if (admitted.outcome == Outcome::repeat)
    co_return co_await answer_repeat(services, live, record, admitted.record);
  const CannotDetermine full(rules::cause::store_full, rules::Fault::not_the_pdps_health,
                             std::string(admitted.detail));
  note_store_failure(live, full);
  co_return decision::OwnResponse{};
}

net::Task<Ending> keep(Services& services, LiveRequest& live, Wait wait,
                       rules::Disposition disposition) {
  store::Record record = new_record(live, services.shared);
  record.expiry_reason = wait.expiry_reason;
  Report kept = live.report;
  kept.authority = record.authority = live.context.request.operation->outage.authority;
  kept.disposition = disposition;
  kept.status = 202;
  kept.request_id = record.id;
  if (kept.failure) {
    record.cause = kept.failure->cause;
    record.scope = name(kept.failure->scope);
  }
  const Admission admission = co_await admit(services, live, record, kept, wait.longest);
  if (!is_accepted(admission))
    co_return co_await answer_unaccepted(services, live, record, admission);
  adopt(live, std::move(kept), admission);
  co_return decision::OwnResponse{};
}

net::Task<Ending> claim_and_send(Services& services, LiveRequest& live, store::Record& record,
                                 rules::Permit permit) {
  Execution execution(services, live.context, live.outgoing, record.id, record.epoch,
                      live.caller.waiter());
  std::optional<http::Failure> failure = co_await execution.connect();
  if (!failure) failure = live.check_still_wanted();
  if (failure) {
    note_failure(live.report, *failure);
    co_return decision::OwnResponse{};
  }
  if (support::now() >= permit.expires()) co_return decision::PermitExpired{};

  Report claimed = live.report;
  claimed.request_id = record.id;
  claimed.execution_id = record.execution_id = execution.claim().execution_id;
  const Admission admission = co_await admit(services, live, record, claimed, std::nullopt);
  if (is_in_doubt(admission)) execution.give_back(rules::cause::store_indeterminate);
  if (!is_accepted(admission))
    co_return co_await answer_unaccepted(services, live, record, admission);
  adopt(live, std::move(claimed), admission);

  execution.start(std::move(permit), std::move(live.outgoing), live.caller.body(),
                  live.caller.trailers());
  const bool answered = co_await execution.conclude(live.report, &live.caller);
  if (!answered) co_return decision::OwnResponse{};
  services.recorder.count(live.context, live.report);
  co_return decision::Answered{};
}

}  // namespace

std::optional<Wait> permitted_wait(const LiveRequest& live) {
  const rules::Request& request = live.context.request;
  const rules::OutageRule& rule = request.operation->outage;
  if (!rule.keeps() || live.may_be_rpc_stream() || request.subject->is_unproven)
    return std::nullopt;
  const Wait whole{rule.longest_wait,
                   rule.authority.empty() ? "deferral.expired" : "escalation.expired"};
  const std::optional<WallTime> expires = request.subject->expires;
  if (!rule.keeps_credentials || !expires) return whole;
  const auto left =
      std::chrono::floor<Duration>(*expires - request.subject->leeway - support::wall_time());
  if (left >= rule.longest_wait) return whole;
  if (left <= Duration::zero()) return std::nullopt;
  return Wait{left, "credential.expired"};
}

net::Task<Ending> execute_once(Services& services, LiveRequest& live, rules::Permit permit) {
  store::Record record = new_record(live, services.shared);
  const auto earlier =
      co_await services.store.read(live.store_client(), store::find_earlier, record);
  if (const auto* failure = std::get_if<CannotDetermine>(&earlier)) {
    note_store_failure(live, *failure);
    co_return decision::OwnResponse{};
  }
  if (const std::optional<store::Record>& found = std::get<0>(earlier))
    co_return co_await answer_repeat(services, live, record, *found);
  co_return co_await claim_and_send(services, live, record, std::move(permit));
}

net::Task<Ending> defer(Services& services, LiveRequest& live, Wait wait) {
  return keep(services, live, wait, rules::Disposition::deferred);
}

net::Task<Ending> escalate(Services& services, LiveRequest& live, Wait wait) {
  return keep(services, live, wait, rules::Disposition::escalated);
}

net::Task<Ending> refuse_unless_repeated(Services& services, LiveRequest& live) {
  const store::Record record = new_record(live, services.shared);
  const auto earlier =
      co_await services.store.read(live.store_client(), store::find_earlier, record);
  const auto* found = std::get_if<0>(&earlier);
  if (found == nullptr || !*found) co_return decision::OwnResponse{};
  co_return co_await answer_repeat(services, live, record, **found);
}

}  // namespace holdfast::durable
