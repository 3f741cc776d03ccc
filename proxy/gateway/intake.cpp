#include "proxy/gateway/intake.hpp"

#include "proxy/decision/pdp_input.hpp"
#include "proxy/support/digest.hpp"
#include "rules/method_override.hpp"

namespace holdfast::gateway {
namespace {

using decision::LiveRequest;
using decision::Result;
using rules::Rejection;
using Refusal = Intake::Refusal;

Result result_of(const http::ProtocolError& problem) {
  std::string detail(problem.detail);
  if (problem.status != 503) return Rejection{problem.status, std::move(detail)};
  return rules::CannotDetermine(rules::cause::proxy_overloaded, rules::Fault::not_the_pdps_health,
                                std::move(detail));
}

Result passed(rules::Permit permit) {
  return rules::Decided{rules::Allowed{std::move(permit)}, {}, {}};
}

bool is_preflight(const http::RequestHead& head) {
  return head.method == "OPTIONS" && !head.headers["origin"].empty() &&
         !head.headers["access-control-request-method"].empty() && !head.body.follows;
}

Refusal prepare_to_store(LiveRequest& live) {
  if (rules::has_token_in_query(live.context.request)) {
    return Rejection{400, "This request would be stored, so its token cannot be in the query."};
  }
  constexpr std::string_view header = "idempotency-key";
  constexpr std::size_t longest = 255;
  const http::RequestHead& head = live.caller.head();
  std::string_view key = head.headers[header];
  if (key.size() >= 2 && key.front() == '"' && key.back() == '"')
    key = key.substr(1, key.size() - 2);
  const std::size_t given = head.headers.count(header);
  if (given == 0 && live.context.request.operation->execution.require_idempotency_key) {
    return Rejection{400, "This operation needs an Idempotency-Key header."};
  }
  if (given > 1 || (given == 1 && (key.empty() || key.size() > longest))) {
    return Rejection{400, "Idempotency-Key must be given once, and be 1 to 255 bytes long."};
  }
  live.idempotency_key = key;
  return std::nullopt;
}

Refusal read_target(LiveRequest& live) {
  const http::RequestHead& head = live.caller.head();
  rules::Request& request = live.context.request;
  request.method = head.method;
  auto target = rules::canonical_target(head.target, live.context.rules().encoded_slashes);
  if (auto* rejection = std::get_if<Rejection>(&target)) return std::move(*rejection);
  request.target = std::get<rules::Target>(std::move(target));
  if ((head.method == "OPTIONS" || head.method == "TRACE") &&
      text::to_number<unsigned>(head.headers["max-forwards"]) == 0U) {
    return Rejection{400, "Max-Forwards is 0, so the request cannot go past this proxy."};
  }
  return std::nullopt;
}

/// Everything about the question that can be checked before the body is read.
Refusal show_head(LiveRequest& live) {
  const http::RequestHead& head = live.caller.head();
  rules::Request& request = live.context.request;
  // An upgrade has no end to claim or to replay, so it is never stored.
  live.executes_once = request.subject && !head.websocket &&
                       (request.operation->execution.once ||
                        live.context.started < live.context.state().once_until.load());
  Refusal refusal = decision::show_query(request);
  if (!refusal && live.executes_once) refusal = prepare_to_store(live);
  if (!refusal && head.body.follows) {
    refusal = decision::check_body_type(head.headers["content-type"],
                                        head.headers.count("content-encoding") > 0, request);
  }
  return refusal;
}

bool needs_whole_body(const LiveRequest& live) {
  return live.context.request.operation->shown_body != rules::BodyFormat::not_shown ||
         live.executes_once || !live.caller.body().empty();
}

Refusal show_contents(LiveRequest& live) {
  rules::Request& request = live.context.request;
  Refusal refusal;
  if (!request.operation->shown_headers.empty())
    refusal = decision::show_headers(http::all_fields(live.outgoing), request);
  if (!refusal) refusal = decision::show_body(live.caller.body(), request);
  if (!refusal && live.executes_once) live.body_sha256 = support::sha256(live.caller.body());
  return refusal;
}

/// A body that has been read whole goes on with its length, however it came.
void frame_whole_body(LiveRequest& live) {
  if (live.caller.head().body.follows && live.caller.body_progress() == http::Progress::complete)
    live.outgoing.body = http::BodyHint::of_size(live.caller.body().size());
}

}  // namespace

Intake::Intake(decision::Shared& shared) : shared_(shared), headers_(shared.settings) {
  if (shared.identity) authenticator_.emplace(*shared.identity);
}

net::Task<Intake::Admission> Intake::admit(LiveRequest& live) {
  if (const auto& problem = live.caller.problem()) co_return result_of(*problem);
  const http::RequestHead& head = live.caller.head();
  const rules::Rules& rules = live.context.rules();
  rules::Request& request = live.context.request;
  read_context(live);
  Refusal refusal = read_target(live);
  if (refusal) co_return std::move(*refusal);
  prepare_outgoing(live);

  if (request.target.is_for_the_proxy()) {
    refusal = co_await identify(live);
    if (!refusal) co_return ForTheProxy{};
  } else if (rules.form_method_override && head.method == "POST" && head.body.follows &&
             rules::may_override_method(head.headers["content-type"])) {
    refusal = co_await apply_form_override(live);
  }
  if (refusal) co_return std::move(*refusal);
  if (auto permit = rules.route(request, is_preflight(head))) {
    frame_whole_body(live);
    co_return passed(std::move(*permit));
  }

  if (authenticator_ && !request.subject) refusal = co_await identify(live);
  if (!refusal) refusal = show_head(live);
  if (!refusal && needs_whole_body(live)) refusal = co_await read_body(live, body_limit(request));
  if (!refusal) refusal = show_contents(live);
  if (refusal) co_return std::move(*refusal);
  frame_whole_body(live);
  co_return AskThePdp{};
}

void Intake::prepare_outgoing(LiveRequest& live) const {
  constexpr std::size_t room_for_own_fields = 384;
  const http::RequestHead& head = live.caller.head();
  const rules::Target& target = live.context.request.target;
  http::RequestHead& outgoing = live.outgoing;
  outgoing.method = head.method;
  text::append(outgoing.target, target.path, target.query);
  outgoing.authority = head.authority.empty() ? shared_.upstream.url.authority() : head.authority;
  outgoing.body = head.body;
  outgoing.websocket = head.websocket;
  outgoing.headers.reserve(head.headers.size_in_bytes() + room_for_own_fields);
  headers_.add_forwarded(outgoing.headers, head, live.caller.peer(), live.peer_is_trusted);
}

net::Task<Refusal> Intake::identify(LiveRequest& live) {
  if (!authenticator_) co_return std::nullopt;
  const http::Downstream& caller = live.caller;
  identity::Identified who = co_await authenticator_->identify(
      caller.head(), caller.peer(), live.peer_is_trusted, caller.waiter());
  if (auto* rejection = std::get_if<Rejection>(&who)) co_return std::move(*rejection);
  if (auto* failure = std::get_if<rules::CannotDetermine>(&who)) co_return std::move(*failure);
  live.context.request.subject = std::get<identity::SubjectPtr>(std::move(who));
  co_return std::nullopt;
}

net::Task<Refusal> Intake::apply_form_override(LiveRequest& live) {
  rules::Request& request = live.context.request;
  // The operation is not known until the body is read, so the roomiest candidate sets the limit.
  std::size_t limit = 0;
  bool may_be_public = false;
  for (const char* method : {"DELETE", "PATCH", "PUT", "POST"}) {
    request.method = method;
    may_be_public = live.context.rules().route(request, false).has_value() || may_be_public;
    limit = std::max(limit, body_limit(request));
  }
  Refusal refusal;
  // A stranger must not be able to fill the memory that bodies share.
  if (!may_be_public) refusal = co_await identify(live);
  if (!refusal && live.caller.head().headers.count("content-encoding") > 0) {
    refusal = Rejection{415, "The body must be searched for _method, so it cannot be compressed."};
  }
  if (!refusal) refusal = co_await read_body(live, limit);
  if (refusal) co_return refusal;
  auto method =
      rules::overriding_method(live.caller.head().headers["content-type"], live.caller.body());
  if (auto* rejection = std::get_if<Rejection>(&method)) co_return std::move(*rejection);
  request.method = std::get<std::string_view>(method);
  co_return std::nullopt;
}

net::Task<Refusal> Intake::read_body(LiveRequest& live, std::size_t limit) const {
  limit = std::min(limit, shared_.settings.buffered_total);
  const auto problem = co_await live.caller.read_body(limit, live.body_memory);
  if (problem) co_return result_of(*problem);
  co_return std::nullopt;
}

std::size_t Intake::body_limit(const rules::Request& request) const {
  return request.operation->max_body.value_or(shared_.settings.buffered_body);
}

void Intake::read_context(LiveRequest& live) const {
  const http::RequestHead& head = live.caller.head();
  rules::Request& request = live.context.request;
  live.peer_is_trusted = headers_.trusts(live.caller.peer().ip);
  request.client_ip = headers_.client_ip(head, live.caller.peer(), live.peer_is_trusted);
  live.context.trace_id = trace_id(head);
  if (live.context.trace_id.empty()) return;
  // A long tracestate could make the PDP refuse the question.
  std::size_t room = 1024;
  for (const auto [name, value] : head.headers) {
    const bool is_trace = text::equal_ignoring_case(name, "traceparent") ||
                          text::equal_ignoring_case(name, "tracestate");
    if (!is_trace || name.size() + value.size() > room) continue;
    room -= name.size() + value.size();
    request.trace_headers.push_back({std::string(name), std::string(value)});
  }
}

}  // namespace holdfast::gateway
