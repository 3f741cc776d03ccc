#include "proxy/gateway/intake.hpp"

#include "proxy/gateway/outgoing.hpp"
#include "proxy/gateway/shown.hpp"
#include "proxy/http/passing.hpp"
#include "proxy/io/digest.hpp"
#include "rules/method_override.hpp"

namespace holdfast::gateway {
namespace {

using rules::Rejection;

Ruling ruling_on(const http::Unacceptable& problem) {
  std::string detail(problem.detail);
  if (problem.status != 503) return Rejection{problem.status, std::move(detail)};
  return rules::CannotDetermine(rules::cause::proxy_overloaded, rules::Fault::not_the_pdps_health,
                                std::move(detail));
}

Ruling passed(rules::Permit permit) {
  return rules::Decided{rules::Allowed{std::move(permit)}, {}, {}};
}

bool is_preflight(const http::Head& head) {
  return head.method == "OPTIONS" && !head["origin"].empty() &&
         !head["access-control-request-method"].empty() && !head.has_body();
}

std::optional<Ruling> prepare_to_store(Visit& visit) {
  if (rules::has_token_in_query(visit.inquiry.request)) {
    return Rejection{400, "This request would be stored, so its token cannot be in the query."};
  }
  constexpr std::string_view header = "idempotency-key";
  constexpr std::size_t longest = 255;
  const http::Head& head = visit.exchange.head();
  std::string_view key = head[header];
  if (key.size() >= 2 && key.front() == '"' && key.back() == '"')
    key = key.substr(1, key.size() - 2);
  const std::size_t given = head.count(header);
  if (given == 0 && visit.inquiry.request.operation->execution.require_idempotency_key) {
    return Rejection{400, "This operation needs an Idempotency-Key header."};
  }
  if (given > 1 || (given == 1 && (key.empty() || key.size() > longest))) {
    return Rejection{400, "Idempotency-Key must be given once, and be 1 to 255 bytes long."};
  }
  visit.idempotency_key = key;
  return std::nullopt;
}

std::optional<Ruling> read_target(Visit& visit) {
  const http::Head& head = visit.exchange.head();
  rules::Request& request = visit.inquiry.request;
  request.method = head.method;
  auto target = rules::canonical_target(head.target, visit.inquiry.rules().encoded_slashes);
  if (auto* rejection = std::get_if<Rejection>(&target)) return std::move(*rejection);
  request.target = std::get<rules::Target>(std::move(target));
  visit.is_for_the_proxy = request.target.is_for_the_proxy();
  if ((head.method == "OPTIONS" || head.method == "TRACE") &&
      text::to_number<unsigned>(head["max-forwards"]) == 0U) {
    return Rejection{400, "Max-Forwards is 0, so the request cannot go past this proxy."};
  }
  return std::nullopt;
}

}  // namespace

Intake::Intake(Shared& shared) : shared_(shared) {
  if (shared.identity) authenticator_.emplace(*shared.identity);
}

io::Task<std::optional<Ruling>> Intake::admit(Visit& visit) {
  if (const auto& problem = visit.exchange.problem()) co_return ruling_on(*problem);
  const http::Head& head = visit.exchange.head();
  const rules::Rules& rules = visit.inquiry.rules();
  rules::Request& request = visit.inquiry.request;
  read_context(visit);

  std::optional<Ruling> ruling = read_target(visit);
  if (!ruling && visit.is_for_the_proxy) co_return co_await identify(visit);
  if (!ruling && rules.form_method_override && head.method == "POST" && head.has_body() &&
      rules::may_override_method(head["content-type"])) {
    ruling = co_await apply_form_override(visit);
  }
  if (ruling) co_return ruling;
  if (auto permit = rules.route(request, is_preflight(head))) co_return passed(std::move(*permit));

  if (authenticator_ && !request.subject) ruling = co_await identify(visit);
  if (ruling) co_return ruling;
  co_return co_await prepare_question(visit);
}

io::Task<std::optional<Ruling>> Intake::prepare_question(Visit& visit) const {
  const http::Head& head = visit.exchange.head();
  rules::Request& request = visit.inquiry.request;
  const rules::Operation& operation = *request.operation;
  // An upgrade has no end to claim or to replay, so it is never stored.
  visit.executes_once =
      request.subject && !head.websocket &&
      (operation.execution.once || visit.inquiry.started < visit.inquiry.state().once_until.load());
  const bool shows_body = operation.shown_body != rules::BodyFormat::not_shown;
  std::optional<Ruling> ruling = show_query(request);
  if (!ruling && visit.executes_once) ruling = prepare_to_store(visit);
  if (!ruling && shows_body && head.has_body()) {
    ruling = check_body_type(head["content-type"], head.count("content-encoding") > 0, request);
  }
  if (!ruling && (shows_body || visit.executes_once || !visit.exchange.body().empty())) {
    ruling = co_await read_body(visit, body_limit(request));
  }
  if (!ruling && !operation.shown_headers.empty())
    ruling = show_headers(head_to_show(visit), request);
  if (!ruling) ruling = show_body(visit.exchange.body(), request);
  if (!ruling && visit.executes_once) visit.body_sha256 = io::sha256(visit.exchange.body());
  co_return ruling;
}

std::string Intake::head_to_show(const Visit& visit) const {
  const http::Head& head = visit.exchange.head();
  std::string shown = outgoing_head(visit, shared_);
  if (head.content_length)
    http::append_field(shown, "Content-Length", std::to_string(*head.content_length));
  if (head.websocket) shown += http::upgrade_fields;
  return shown;
}

io::Task<std::optional<Ruling>> Intake::identify(Visit& visit) {
  if (!authenticator_) co_return std::nullopt;
  const http::Exchange& exchange = visit.exchange;
  identity::Identified caller = co_await authenticator_->identify(
      exchange.head(), exchange.peer(), visit.peer_is_trusted, exchange.waiter());
  if (auto* rejection = std::get_if<Rejection>(&caller)) co_return std::move(*rejection);
  if (auto* failure = std::get_if<rules::CannotDetermine>(&caller)) co_return std::move(*failure);
  visit.inquiry.request.subject = std::get<identity::SubjectPtr>(std::move(caller));
  co_return std::nullopt;
}

io::Task<std::optional<Ruling>> Intake::apply_form_override(Visit& visit) {
  rules::Request& request = visit.inquiry.request;
  // The operation is not known until the body is read, so the roomiest candidate sets the limit.
  std::size_t limit = 0;
  bool may_be_public = false;
  for (const char* method : {"DELETE", "PATCH", "PUT", "POST"}) {
    request.method = method;
    may_be_public = visit.inquiry.rules().route(request, false).has_value() || may_be_public;
    limit = std::max(limit, body_limit(request));
  }
  std::optional<Ruling> ruling;
  // A stranger must not be able to fill the memory that bodies share.
  if (!may_be_public) ruling = co_await identify(visit);
  if (!ruling && visit.exchange.head().count("content-encoding") > 0) {
    ruling = Rejection{415, "The body must be searched for _method, so it cannot be compressed."};
  }
  if (!ruling) ruling = co_await read_body(visit, limit);
  if (ruling) co_return ruling;
  auto method =
      rules::overriding_method(visit.exchange.head()["content-type"], visit.exchange.body());
  if (auto* rejection = std::get_if<Rejection>(&method)) co_return std::move(*rejection);
  request.method = std::get<std::string_view>(method);
  co_return std::nullopt;
}

io::Task<std::optional<Ruling>> Intake::read_body(Visit& visit, std::size_t limit) const {
  limit = std::min(limit, shared_.settings.buffered_total);
  const auto problem = co_await visit.exchange.read_body(limit, visit.body_memory);
  if (problem) co_return ruling_on(*problem);
  co_return std::nullopt;
}

std::size_t Intake::body_limit(const rules::Request& request) const {
  return request.operation->max_body.value_or(shared_.settings.buffered_body);
}

void Intake::read_context(Visit& visit) const {
  const http::Head& head = visit.exchange.head();
  rules::Request& request = visit.inquiry.request;
  request.client_ip = shared_.headers.client_ip(head, visit.exchange.peer(), visit.peer_is_trusted);
  visit.inquiry.trace_id = trace_id(head);
  if (visit.inquiry.trace_id.empty()) return;
  for (const auto& [name, value] : head.fields) {
    // A long tracestate could make the PDP refuse the question.
    constexpr std::size_t longest_trace_headers = 1024;
    const bool fits = request.trace_headers.size() + value.size() <= longest_trace_headers;
    if (fits && (text::equal_ignoring_case(name, "traceparent") ||
                 text::equal_ignoring_case(name, "tracestate"))) {
      http::append_field(request.trace_headers, name, value);
    }
  }
}

}  // namespace holdfast::gateway
