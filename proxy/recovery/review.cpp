#include "proxy/recovery/review.hpp"

#include "proxy/gateway/kept_question.hpp"
#include "proxy/io/log.hpp"
#include "proxy/io/random.hpp"

namespace holdfast::recovery {
namespace {

/// A question that a healthy PDP will never decide must not hold an incident open for ever.
bool is_unanswerable(const rules::CannotDetermine& failure, const store::Review& kept) {
  constexpr std::int64_t most_tries = 10;
  return !failure.pdp_is_unwell() && failure.cause != rules::cause::pdp_overloaded &&
         kept.failures >= most_tries;
}

std::string finding_record(std::string_view id, const gateway::KeptQuestion& kept,
                           const gateway::Report& report) {
  const gateway::Inquiry& inquiry = kept.inquiry;
  json::Writer out;
  out.begin_object()
      .member("event", "finding")
      .member("finding_id", id)
      .member("kind", "local_allow_not_confirmed");
  gateway::write_request(inquiry.request, out);
  out.member("decision_id", inquiry.decision_id)
      .member("first_decision_id", inquiry.first_decision_id);
  out.key("snapshot_revision").raw(kept.snapshot_revision);
  out.member("result", name(report.result)).member_if_any("reason", report.reason);
  return out.end_object().str();
}

}  // namespace

io::Task<> review(gateway::Context& context, const store::Review& kept, io::Waiter& waiter) {
  const gateway::KeptQuestion revived(kept, context.decider.edition());
  const gateway::Inquiry& inquiry = revived.inquiry;
  const std::optional<pdp::Question> question = revived.question();
  if (!question) {
    if (kept.failures == 0)
      log::error("a question for review cannot be decrypted: {}", kept.operation);
    co_return;
  }
  rules::Result result = co_await context.decider.ask_pdp(inquiry, *question, waiter);
  // The permit of an allow is dropped here: the request ran long ago.
  gateway::Report report = gateway::verdict_on(gateway::ruling_of(std::move(result))).report;
  report.disposition = rules::Disposition::reviewed;
  report.status = 0;
  context.recorder.count(inquiry, report);
  // It stays due, and is recorded when it gets an answer.
  if (report.failure && !is_unanswerable(*report.failure, kept)) co_return;

  store::ReviewOutcome outcome;
  outcome.review = kept;
  outcome.decision = decision_record(inquiry, report);
  if (report.result != rules::ResultName::allowed) {
    outcome.finding_id = io::random_id();
    outcome.finding = finding_record(outcome.finding_id, revived, report);
  }
  co_await context.store.write(waiter, store::close_review, std::move(outcome));
}

}  // namespace holdfast::recovery
