#include "proxy/pdp/client.hpp"

#include "proxy/http1/pool.hpp"

#include "proxy/support/random.hpp"

namespace holdfast::pdp {
namespace {

namespace cause = rules::cause;
using rules::CannotDetermine;
using rules::Fault;

/// Without strict mode, a failed `http.send` is silently undefined, and `not revoked` allows.
std::string decision_target(const Settings& settings) {
  const std::string& target = settings.endpoint.url.target;
  if (settings.protocol != rules::Protocol::opa) return target;
  return target + (target.find('?') == std::string::npos ? '?' : '&') +
         "strict-builtin-errors=true&provenance=true";
}

CannotDetermine cause_of(const http::Failure& failure) {
  using Kind = http::Failure::Kind;
  switch (failure.kind) {
    case Kind::timeout: return {cause::timeout, Fault::passing, failure.detail};
    case Kind::unreachable: return {cause::unreachable, Fault::passing, failure.detail};
    case Kind::malformed: return {cause::malformed_response, Fault::lasting, failure.detail};
    default: break;
  }
  return {cause::pdp_overloaded, Fault::not_the_pdps_health, failure.detail};
}

/// Random, so that the retries of many callers do not arrive together.
Duration retry_pause() {
  return Duration(5 + (support::random_number() % 20));
}

}  // namespace

Client::Client(Shared& shared, std::size_t worker)
    : shared_(shared),
      worker_(worker),
      http_(http1::make_pool(shared.origin)),
      target_(decision_target(shared.settings)) {}

net::Task<rules::Result> Client::ask(const Question& question, Circuit& circuit,
                                     net::Waiter& waiter) {
  const Instant started = support::now();
  Circuit::Pass pass(circuit, started);
  if (!pass && !question.insists) {
    shared_.availability.note_refusal();
    co_return CannotDetermine(cause::circuit_open, Fault::lasting);
  }
  support::Quota::Share slot(shared_.in_flight);
  if (!slot.take(1)) {
    co_return CannotDetermine(cause::pdp_overloaded, Fault::not_the_pdps_health,
                              "pdp.max_in_flight is reached");
  }

  json::Writer body;
  write_question(question, shared_.settings, body);
  http::Call call{
      "POST",
      target_,
      {{"X-Request-ID", question.decision_id}, {"Idempotency-Key", question.decision_id}},
      body.view()};
  for (const auto& [name, value] : question.request.trace_headers) call.headers.add(name, value);

  rules::Result result = co_await ask_with_retries(call, waiter, started);
  const auto* failure = std::get_if<CannotDetermine>(&result);
  const bool reached_nobody = failure != nullptr && failure->fault == Fault::not_the_pdps_health &&
                              failure->cause == cause::pdp_overloaded;
  if (!reached_nobody) pass.settle(failure, support::now());
  if (failure == nullptr) {
    shared_.availability.note_decision();
  } else {
    shared_.availability.note_failure(*failure, circuit.state() != rules::CircuitState::closed);
  }
  co_return result;
}

net::Task<rules::Result> Client::ask_with_retries(const http::Call& call, net::Waiter& waiter,
                                                  Instant started) {
  const Settings& settings = shared_.settings;
  const Instant give_up = started + settings.total_timeout;
  {
    const std::scoped_lock lock(shared_.budget_mutex);
    shared_.budget.count_call(started);
  }
  for (std::size_t retries = 0;; ++retries) {
    const Instant deadline = std::min(give_up, started + settings.attempt_timeout);
    const http::Fetched fetched = co_await http_.fetch(call, waiter, deadline);
    const Instant received = support::now();
    shared_.durations.update(worker_, [&](auto& times) { times.observe(received - started); });
    rules::Result result = read(fetched, received);

    const auto* failure = std::get_if<CannotDetermine>(&result);
    if (failure == nullptr || !failure->is_retried() || retries == settings.retries)
      co_return result;
    started = received + retry_pause();
    if (started >= give_up || !spend_retry(received)) co_return result;
    co_await waiter.pause_until(started);
    if (net::Loop::current().finishing()) co_return result;
  }
}

rules::Result Client::read(const http::Fetched& fetched, Instant received) const {
  if (const auto* failure = std::get_if<http::Failure>(&fetched)) return cause_of(*failure);
  const auto& [head, body] = std::get<http::Reply>(fetched);
  const std::string_view type =
      head.headers.count("content-type") == 1 ? head.headers["content-type"] : "";
  return rules::AnswerReader(shared_.settings.protocol, received).read({head.status, type, body});
}

bool Client::spend_retry(Instant now) {
  const std::scoped_lock lock(shared_.budget_mutex);
  return shared_.budget.spend(now);
}

}  // namespace holdfast::pdp
