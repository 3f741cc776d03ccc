#include "proxy/recovery/reviewer.hpp"

#include "proxy/decision/footprint.hpp"
#include "proxy/decision/stored_question.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/support/counted.hpp"
#include "proxy/support/log.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::recovery {
namespace {

/// About ten minutes' worth. Then it becomes a finding, or it would hold an incident open for ever.
constexpr std::int64_t most_own_failures = 10;

constexpr std::int64_t largest_turn = 128;
constexpr std::size_t most_in_flight = 32;

bool is_its_own(const rules::CannotDetermine& failure, const pdp::Availability& availability) {
  if (failure.cause == rules::cause::circuit_open || failure.cause == rules::cause::pdp_overloaded)
    return false;
  // With no probe, its own failure passes for an outage too.
  return !failure.is_outage() || availability.is_deciding_others();
}

std::string finding_record(std::string_view id, const decision::StoredQuestion& kept,
                           const decision::Report& report) {
  const decision::DecisionContext& context = kept.context;
  json::Writer out;
  out.begin_object()
      .member("event", "finding")
      .member("finding_id", id)
      .member("kind",
              kept.request_id.empty() ? "local_allow_not_confirmed" : "approval_not_confirmed");
  decision::write_request(context.request, out);
  out.member("decision_id", context.decision_id)
      .member("first_decision_id", context.first_decision_id);
  if (kept.request_id.empty()) {
    out.key("snapshot_revision")
        .raw(kept.snapshot_revision.empty() ? "null" : kept.snapshot_revision);
  } else {
    out.member("request_id", kept.request_id).member("approved_by", kept.approved_by);
    if (context.request.pattern != nullptr)
      out.member("path", text::clipped(decision::without_secrets(context.request.target.path,
                                                                 context.request),
                                       decision::longest_recorded));
  }
  out.member("result", name(report.result))
      .member_if_any("reason", report.failure ? report.failure->cause : report.reason);
  return out.end_object().str();
}

}  // namespace

bool Reviewer::has_spare_room() const {
  return services_.shared.pdp.limiter.has_spare_room() && services_.recorder.keeps_up();
}

net::Task<bool> Reviewer::review_some(net::Waiter& waiter) {
  if (!has_spare_room()) co_return false;
  auto taken = co_await services_.store.write(waiter, store::take_reviews, turn_size_);
  auto* turn = std::get_if<store::ReviewTurn>(&taken);
  if (turn == nullptr) co_return false;
  if (turn->wait) {
    const Instant next = support::now() + std::min<Duration>(*turn->wait, std::chrono::seconds(1));
    co_await waiter.pause_until(next);
    co_return true;
  }
  if (turn->reviews.empty()) co_return false;

  answers_ = 0;
  unasked_.assign(std::make_move_iterator(turn->reviews.begin()),
                  std::make_move_iterator(turn->reviews.end()));
  for (std::size_t started = 0;
       started < most_in_flight && !unasked_.empty() && (started == 0 || has_spare_room());
       ++started)
    net::spawn(work(waiter.waker()));
  while (working_ > 0) co_await waiter.until(Instant::max());
  // Those that found no room fall due again.
  unasked_.clear();
  std::vector<store::ReviewOutcome> outcomes = std::exchange(outcomes_, {});
  if (!outcomes.empty())
    co_await services_.store.write(waiter, store::close_reviews, std::move(outcomes));
  turn_size_ = answers_ > 0 ? std::min(2 * turn_size_, largest_turn) : 1;
  co_return answers_ > 0 || services_.store.settings().reviews_share_rate;
}

net::Task<> Reviewer::work(net::Waker taker) {
  const support::Counted counted(working_);
  const std::shared_ptr<void> wake_at_end(nullptr, [&taker](void*) { taker.wake(); });
  net::Waiter waiter;
  do {
    const store::Review kept = std::move(unasked_.front());
    unasked_.pop_front();
    co_await review(kept, waiter);
  } while (!unasked_.empty() && has_spare_room() && !net::Loop::current().finishing());
}

net::Task<decision::Result> Reviewer::ask(const decision::StoredQuestion& revived,
                                          decision::Share& memory, net::Waiter& waiter) {
  const decision::DecisionContext& context = revived.context;
  const rules::Operation& operation = *context.request.operation;
  std::optional<pdp::Question> question = revived.question();
  if (revived.is_outline) {
    co_return rules::CannotDetermine(rules::cause::store_full, rules::Fault::not_the_pdps_health,
                                     "the store had no room for the question");
  }
  if (revived.suits_another_policy || (revived.lacks_inputs && operation.inputs.empty()))
    co_return durable::no_longer_askable();
  if (!question) {
    log::error("a question for review cannot be decrypted: {}", operation.name);
    co_return durable::unreadable();
  }
  if (revived.lacks_inputs) {
    inputs::Facts facts =
        co_await context.worker_rules->inputs.gather(context.request, memory, waiter);
    if (auto* failure = std::get_if<rules::CannotDetermine>(&facts)) co_return std::move(*failure);
    if (std::holds_alternative<rules::Rejection>(facts))
      co_return rules::Decided{rules::Denied{}, "input.not-found", {}};
    question->inputs = std::get<std::vector<rules::Capture>>(std::move(facts));
  }
  rules::Result result = co_await services_.decider.ask_pdp(context, *question, waiter);
  co_return decision::result_of(std::move(result));
}

net::Task<> Reviewer::review(const store::Review& kept, net::Waiter& waiter) {
  decision::Share memory({&services_.shared.memory, decision::background});
  if (!memory.take(decision::footprint::of_review(kept.question ? kept.question->size() : 0)))
    co_return;
  const decision::StoredQuestion revived(kept, services_.decider.worker_rules());
  const decision::DecisionContext& context = revived.context;
  decision::Result result = co_await ask(revived, memory, waiter);
  // The permit of an allow is dropped here: the request ran long ago.
  decision::Report report = decision::decision_on(std::move(result)).report;
  report.disposition = rules::Disposition::reviewed;
  report.status = 0;
  services_.recorder.count(context, report);
  // It stays due, and is recorded when it gets an answer.
  if (report.failure && !is_its_own(*report.failure, services_.shared.pdp.availability)) co_return;
  ++answers_;
  if (report.failure && kept.failures < most_own_failures && !revived.is_outline) {
    co_await services_.store.write(waiter, store::count_review_failure, kept);
    co_return;
  }

  store::ReviewOutcome outcome;
  outcome.review = {kept.id, kept.operation, kept.caller, std::nullopt};
  outcome.decision = decision_record(context, report);
  if (report.result != rules::ResultName::allowed) {
    outcome.finding_id = support::random_id();
    outcome.finding = finding_record(outcome.finding_id, revived, report);
  }
  outcomes_.push_back(std::move(outcome));
}

}  // namespace holdfast::recovery
