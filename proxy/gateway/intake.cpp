#include "proxy/gateway/intake.hpp"

#include "proxy/decision/own_headers.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "proxy/http/passing.hpp"
#include "proxy/support/digest.hpp"
#include "rules/method_override.hpp"

namespace holdfast::gateway {
namespace {

using rules::Rejection;

Result ruling_on(const http::ProtocolError& problem) {
  std::string detail(problem.detail);
  if (problem.status != 503) return Rejection{problem.status, std::move(detail)};
  return rules::CannotDetermine(rules::cause::proxy_overloaded, rules::Fault::not_the_pdps_health,
                                std::move(detail));
}

Result passed(rules::Permit permit) {
  return rules::Decided{rules::Allowed{std::move(permit)}, {}, {}};
}

bool is_preflight(const http::Head& head) {
  return head.method == "OPTIONS" && !head["origin"].empty() &&
         !head["access-control-request-method"].empty() && !head.has_body();
}

std::optional<Result> prepare_to_store(LiveRequest& live) {
  if (rules::has_token_in_query(live.context.request)) {
    return Rejection{400, "This request would be stored, so its token cannot be in the query."};
  }
  constexpr std::string_view header = "idempotency-key";
  constexpr std::size_t longest = 255;
  const http::Head& head = live.caller.head();
  std::string_view key = head[header];
  if (key.size() >= 2 && key.front() == '"' && key.back() == '"')
    key = key.substr(1, key.size() - 2);
  const std::size_t given = head.count(header);
  if (given == 0 && live.context.request.operation->execution.require_idempotency_key) {
    return Rejection{400, "This operation needs an Idempotency-Key header."};
  }
  if (given > 1 || (given == 1 && (key.empty() || key.size() > longest))) {
    return Rejection{400, "Idempotency-Key must be given once, and be 1 to 255 bytes long."};
  }
  live.idempotency_key = key;
  return std::nullopt;
}

std::optional<Result> read_target(LiveRequest& live) {
  const http::Head& head = live.caller.head();
  rules::Request& request = live.context.request;
  request.method = head.method;
  auto target = rules::canonical_target(head.target, live.context.rules().encoded_slashes);
  if (auto* rejection = std::get_if<Rejection>(&target)) return std::move(*rejection);
  request.target = std::get<rules::Target>(std::move(target));
  live.is_for_the_proxy = request.target.is_for_the_proxy();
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

net::Task<std::optional<Result>> Intake::admit(LiveRequest& live) {
  if (const auto& problem = live.caller.problem()) co_return ruling_on(*problem);
  const http::Head& head = live.caller.head();
  const rules::Rules& rules = live.context.rules();
  rules::Request& request = live.context.request;
  read_context(live);

  std::optional<Result> ruling = read_target(live);
  if (!ruling && live.is_for_the_proxy) co_return co_await identify(live);
  if (!ruling && rules.form_method_override && head.method == "POST" && head.has_body() &&
      rules::may_override_method(head["content-type"])) {
    ruling = co_await apply_form_override(live);
  }
  if (ruling) co_return ruling;
  if (auto permit = rules.route(request, is_preflight(head))) co_return passed(std::move(*permit));

  if (authenticator_ && !request.subject) ruling = co_await identify(live);
  if (ruling) co_return ruling;
  co_return co_await prepare_question(live);
}

net::Task<std::optional<Result>> Intake::prepare_question(LiveRequest& live) const {
  const http::Head& head = live.caller.head();
  rules::Request& request = live.context.request;
  const rules::Operation& operation = *request.operation;
  // An upgrade has no end to claim or to replay, so it is never stored.
  live.executes_once =
      request.subject && !head.websocket &&
      (operation.execution.once || live.context.started < live.context.state().once_until.load());
  const bool shows_body = operation.shown_body != rules::BodyFormat::not_shown;
  std::optional<Result> ruling = show_query(request);
  if (!ruling && live.executes_once) ruling = prepare_to_store(live);
  if (!ruling && shows_body && head.has_body()) {
    ruling = check_body_type(head["content-type"], head.count("content-encoding") > 0, request);
  }
  if (!ruling && (shows_body || live.executes_once || !live.caller.body().empty())) {
    ruling = co_await read_body(live, body_limit(request));
  }
  if (!ruling && !operation.shown_headers.empty())
    ruling = show_headers(head_to_show(live), request);
  if (!ruling) ruling = show_body(live.caller.body(), request);
  if (!ruling && live.executes_once) live.body_sha256 = support::sha256(live.caller.body());
  co_return ruling;
}

std::string Intake::head_to_show(const LiveRequest& live) const {
  const http::Head& head = live.caller.head();
  std::string shown = outgoing_head(live, shared_);
  if (head.content_length)
    http::append_field(shown, "Content-Length", std::to_string(*head.content_length));
  if (head.websocket) shown += http::upgrade_fields;
  return shown;
}

net::Task<std::optional<Result>> Intake::identify(LiveRequest& live) {
  if (!authenticator_) co_return std::nullopt;
  const http::Downstream& exchange = live.caller;
  identity::Identified caller = co_await authenticator_->identify(
      exchange.head(), exchange.peer(), live.peer_is_trusted, exchange.waiter());
  if (auto* rejection = std::get_if<Rejection>(&caller)) co_return std::move(*rejection);
  if (auto* failure = std::get_if<rules::CannotDetermine>(&caller)) co_return std::move(*failure);
  live.context.request.subject = std::get<identity::SubjectPtr>(std::move(caller));
  co_return std::nullopt;
}

net::Task<std::optional<Result>> Intake::apply_form_override(LiveRequest& live) {
  rules::Request& request = live.context.request;
  // The operation is not known until the body is read, so the roomiest candidate sets the limit.
  std::size_t limit = 0;
  bool may_be_public = false;
  for (const char* method : {"DELETE", "PATCH", "PUT", "POST"}) {
    request.method = method;
    may_be_public = live.context.rules().route(request, false).has_value() || may_be_public;
    limit = std::max(limit, body_limit(request));
  }
  std::optional<Result> ruling;
  // A stranger must not be able to fill the memory that bodies share.
  if (!may_be_public) ruling = co_await identify(live);
  if (!ruling && live.caller.head().count("content-encoding") > 0) {
    ruling = Rejection{415, "The body must be searched for _method, so it cannot be compressed."};
  }
  if (!ruling) ruling = co_await read_body(live, limit);
  if (ruling) co_return ruling;
  auto method =
      rules::overriding_method(live.caller.head()["content-type"], live.caller.body());
  if (auto* rejection = std::get_if<Rejection>(&method)) co_return std::move(*rejection);
  request.method = std::get<std::string_view>(method);
  co_return std::nullopt;
}

net::Task<std::optional<Result>> Intake::read_body(LiveRequest& live, std::size_t limit) const {
  limit = std::min(limit, shared_.settings.buffered_total);
  const auto problem = co_await live.caller.read_body(limit, live.body_memory);
  if (problem) co_return ruling_on(*problem);
  co_return std::nullopt;
}

std::size_t Intake::body_limit(const rules::Request& request) const {
  return request.operation->max_body.value_or(shared_.settings.buffered_body);
}

void Intake::read_context(LiveRequest& live) const {
  const http::Head& head = live.caller.head();
  rules::Request& request = live.context.request;
  request.client_ip = shared_.headers.client_ip(head, live.caller.peer(), live.peer_is_trusted);
  live.context.trace_id = trace_id(head);
  if (live.context.trace_id.empty()) return;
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
