#include "proxy/pdp/client.hpp"

#include "proxy/http1/pool.hpp"

#include "proxy/support/random.hpp"

namespace holdfast::pdp {
namespace {

namespace cause = rules::cause;
using rules::CannotDetermine;
using rules::Fault;

/// OPA goes on serving a connection whose next question is already there, and on a busy core the
/// others starve. So a connection that has just been answered rests while others take their turns.
constexpr std::size_t rotation = 32;

std::string decision_target(const Settings& settings, std::string_view options) {
  const std::string& target = settings.endpoint.url.target;
  if (!is_opa(settings.protocol)) return target;
  return target + (target.find('?') == std::string::npos ? '?' : '&') + std::string(options);
}

CannotDetermine cause_of(const http::Failure& failure) {
  using Kind = http::Failure::Kind;
  switch (failure.kind) {
    case Kind::timeout: return {cause::timeout, Fault::passing, failure.detail};
    case Kind::unreachable: return {cause::unreachable, Fault::passing, failure.detail};
    case Kind::malformed: return {cause::malformed_response, Fault::lasting, failure.detail};
    default: return {cause::pdp_overloaded, Fault::not_the_pdps_health, failure.detail};
  }
}

rules::Asker asker_of(const Question& question) {
  return {question.caller,
          question.attempt == Attempt::live || question.attempt == Attempt::recheck};
}

/// Random, so that the retries of many callers do not arrive together.
Duration retry_pause() {
  return Duration(5 + (support::random_number() % 20));
}

}  // namespace

Client::Client(Shared& shared, std::size_t worker)
    : shared_(shared),
      worker_(worker),
      http_(http1::make_pool(shared.origin, rotation)),
      target_(decision_target(shared.settings, rules::opa_options(shared.settings.builtin_errors))),
      lenient_target_(decision_target(shared.settings, rules::lenient_opa_options)) {}

/// One question, from its arrival to its result.
struct Client::Asking {
  Circuit& circuit;
  Circuit::Pass& pass;
  Limiter::Slot& slot;
  net::Waiter& waiter;
  Instant started;
  const Question& question;
  std::size_t retries = 0;
  bool is_lenient = false;
  /// These two are about the last attempt.
  bool was_crowded = false;
  bool found_no_connection = false;
};

net::Task<rules::Result> Client::ask(const Question& question, Circuit& circuit,
                                     net::Waiter& waiter) {
  const Settings& settings = shared_.settings;
  const Instant started = support::now();
  const rules::Asker asker = asker_of(question);
  Circuit::Pass pass(circuit, asker, started);
  if (!pass && !question.insists) co_return refuse();
  if (question.attempt == Attempt::review && !shared_.limiter.has_spare_room())
    co_return CannotDetermine(cause::pdp_overloaded, Fault::not_the_pdps_health,
                              "live questions go first");
  Limiter::Slot slot(shared_.limiter, asker.caller, circuit.lane, waiter);
  Asking asking{circuit, pass, slot, waiter, started, question};
  if (slot.had_to_wait()) {
    std::optional<CannotDetermine> unasked = co_await await_turn(asking);
    if (unasked) co_return std::move(*unasked);
  }

  json::Writer body;
  write_question(question, settings.protocol, settings.authzen, body);
  http::Call call{"POST", target_, {}, body.view()};
  call.memory = question.memory;
  call.headers = {{"X-Request-ID", question.decision_id},
                  {"Idempotency-Key", question.decision_id}};
  for (const auto& [name, value] : question.request.trace_headers) call.headers.add(name, value);
  shared_.availability.note_question(started);
  {
    const std::scoped_lock lock(shared_.budget_mutex);
    shared_.budget.count_call(started);
  }
  for (Instant sent = slot.had_to_wait() ? support::now() : started;;) {
    const Instant deadline =
        std::min(started + settings.total_timeout, sent + settings.attempt_timeout);
    const http::Fetched fetched = co_await http_.fetch(call, waiter, deadline);
    if (shared_.observer) shared_.observer(call.body, fetched);
    rules::Result result = read(asking, fetched, sent);
    if (const auto* decided = std::get_if<rules::Decided>(&result)) {
      if (needs_vouching(*decided)) {
        std::optional<CannotDetermine> unready = co_await vouch_for(asking, decided->bundle_set);
        if (unready) co_return std::move(*unready);
      }
      const Instant now = support::now();
      pass.settle(rules::Finding::answered, nullptr, now);
      shared_.availability.note_decision(now);
      co_return result;
    }
    if (!asking.is_lenient && needs_lenient_question(settings.builtin_errors, result)) {
      asking.is_lenient = true;
      call.target = lenient_target_;
      sent = support::now();
      continue;
    }
    const auto* failure = &std::get<CannotDetermine>(result);
    const std::optional<Instant> again = next_attempt(asking, *failure);
    if (again) co_await waiter.pause_until(*again);
    if (!again || net::Loop::current().finishing()) co_return co_await judge(asking, *failure);
    sent = *again;
  }
}

net::Task<std::optional<CannotDetermine>> Client::await_turn(Asking& asking) {
  const Settings& settings = shared_.settings;
  // What is left must be enough for an attempt.
  const Instant deadline = asking.started + settings.total_timeout -
                           std::min(settings.attempt_timeout, settings.total_timeout / 2);
  const bool has_turn = co_await asking.slot.await_turn(deadline);
  if (asking.pass.is_void() && !asking.question.insists) co_return refuse();
  if (has_turn) co_return std::nullopt;
  asking.slot.release();
  rules::Health health = rules::Health::not_asked;
  if (shared_.limiter.has_stalled_since(asking.started))
    health = co_await shared_.probe.check(asking.waiter);
  if (health != rules::Health::failing) {
    co_return CannotDetermine(cause::pdp_overloaded, Fault::not_the_pdps_health,
                              "its turn to be asked did not come in time");
  }
  CannotDetermine silence(cause::timeout, Fault::passing, "no question before it was answered");
  settle(asking, silence, health);
  co_return silence;
}

rules::Result Client::read(Asking& asking, const http::Fetched& fetched, Instant sent) {
  using Kind = http::Failure::Kind;
  const Settings& settings = shared_.settings;
  const Instant received = support::now();
  shared_.durations.update(worker_, [&](auto& times) { times.observe(received - sent); });
  const auto* failure = std::get_if<http::Failure>(&fetched);
  const bool timed_out = failure != nullptr && failure->kind == Kind::timeout;
  asking.was_crowded = asking.slot.end_attempt({sent, received, timed_out});
  // A caller whose first attempt is slow can leave the next with no time to connect.
  asking.found_no_connection = failure != nullptr && !failure->may_have_arrived &&
                               (failure->kind == Kind::unreachable ||
                                (timed_out && received - sent >= settings.attempt_timeout));
  if (failure != nullptr) return cause_of(*failure);

  const auto& [head, body] = std::get<http::Reply>(fetched);
  const std::string_view type =
      head.headers.count("content-type") == 1 ? head.headers["content-type"] : "";
  return rules::AnswerReader(settings.protocol, received, settings.required_bundles)
      .with_policy_headers(asking.question.policy_headers)
      .with_provenance(asking.question.wants_provenance)
      .after_builtin_error(asking.is_lenient)
      .read({head.status, type, body});
}

// OPA answers as soon as it has one of its bundles, and `not data.revoked[id]` then allows
// everyone. Only its probe shows that, so the probe must pass once for each set of bundles that it
// names.
bool Client::needs_vouching(const rules::Decided& decided) const {
  return shared_.settings.required_bundles.empty() &&
         (decided.bundle_set != shared_.vouched_bundles || shared_.probe.found_bundle_missing());
}

net::Task<std::optional<CannotDetermine>> Client::vouch_for(Asking& asking,
                                                            std::size_t bundle_set) {
  asking.slot.release();
  const rules::Health health = co_await shared_.probe.check(asking.waiter);
  if (!shared_.probe.found_bundle_missing()) {
    if (health != rules::Health::not_asked) shared_.vouched_bundles = bundle_set;
    co_return std::nullopt;
  }
  CannotDetermine failure = CannotDetermine::outage(
      cause::not_ready, Fault::lasting,
      "OPA has not loaded all of its bundles; if this policy needs only some, list them in "
      "pdp.required_bundles");
  settle(asking, failure, health);
  co_return failure;
}

std::optional<Instant> Client::next_attempt(Asking& asking, const CannotDetermine& failure) {
  const Settings& settings = shared_.settings;
  if (!failure.is_retried() || asking.was_crowded || asking.retries++ == settings.retries)
    return std::nullopt;
  const Instant now = support::now();
  const Instant again = now + retry_pause();
  if (again >= asking.started + settings.total_timeout) return std::nullopt;
  const std::scoped_lock lock(shared_.budget_mutex);
  return shared_.budget.spend(now) ? std::optional(again) : std::nullopt;
}

net::Task<CannotDetermine> Client::judge(Asking& asking, CannotDetermine failure) {
  asking.slot.release();
  const bool had_no_socket =
      failure.fault == Fault::not_the_pdps_health && failure.cause == cause::pdp_overloaded;
  if (had_no_socket) co_return failure;
  if (asking.found_no_connection) failure.scope = rules::Scope::pdp;
  rules::Health health = rules::Health::not_asked;
  if (rules::needs_probe(failure)) health = co_await shared_.probe.check(asking.waiter);
  settle(asking, failure, health);
  co_return failure;
}

void Client::settle(Asking& asking, CannotDetermine& failure, rules::Health health) {
  using Extent = Availability::Extent;
  const rules::Finding finding = rules::weigh(failure, health, asking.was_crowded);
  asking.pass.settle(finding, &failure, support::now());
  if (!failure.is_outage()) return;
  Extent extent = finding == rules::Finding::outage ? Extent::whole_pdp : Extent::one_operation;
  if (health == rules::Health::failing ||
      (asking.found_no_connection && shared_.probe.shares_address()))
    extent = Extent::seen_by_probe;
  shared_.availability.note_outage(failure.cause, extent,
                                   asking.circuit.state() != rules::CircuitState::closed);
}

CannotDetermine Client::refuse() {
  shared_.availability.note_refusal();
  return CannotDetermine::outage(cause::circuit_open, Fault::lasting);
}

}  // namespace holdfast::pdp
