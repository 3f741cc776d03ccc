#include "proxy/gateway/intake.hpp"

#include "formats/header_names.hpp"
#include "proxy/decision/arrival.hpp"
#include "proxy/decision/footprint.hpp"
#include "proxy/decision/meaning.hpp"
#include "proxy/decision/own_headers.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "proxy/decision/recorded.hpp"
#include "proxy/decision/shown_body.hpp"
#include "proxy/gateway/cors.hpp"
#include "proxy/gateway/request_line.hpp"
#include "proxy/http/cookies.hpp"
#include "proxy/http/grpc.hpp"
#include "rules/credentials.hpp"
#include "rules/method_override.hpp"
#include "rules/override_scanner.hpp"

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

Refusal prepare_to_store(LiveRequest& live) {
  if (!live.executes_once) return std::nullopt;
  if (rules::has_token_in_query(live.context.request)) {
    return Rejection{400,
                     "This request would be stored, so its token cannot be in the query, unless "
                     "identity.token_sources.query takes it out."};
  }
  const http::RequestHead& head = live.caller.head();
  const bool is_given = head.headers.count("idempotency-key") > 0;
  if (!is_given && live.context.request.operation->execution.require_idempotency_key) {
    return Rejection{400, "This operation needs an Idempotency-Key header."};
  }
  const std::optional<std::string_view> key = idempotency_key_of(head);
  if (is_given && !key) {
    return Rejection{400, "Idempotency-Key must be given once, and be 1 to 255 bytes long."};
  }
  live.idempotency_key = key.value_or("");
  return std::nullopt;
}

/// From here on, what it holds counts toward its caller's shares.
Refusal charge_to_caller(LiveRequest& live) {
  const rules::CallerId caller = live.context.caller = decision::caller_id(live.context.request);
  if (const auto& problem = live.caller.charge_to(caller)) return result_of(*problem);
  if (!live.body_memory.assign(caller)) return result_of(http::no_memory);
  return std::nullopt;
}

/// One that executes once only because it is kept in an outage can do without, since an anonymous
/// request is never kept.
bool needs_subject(const LiveRequest& live, const std::optional<identity::Settings>& identity) {
  const rules::Operation& operation = *live.context.request.operation;
  if (!operation.execution.once) return false;
  if (!operation.outage.keeps() || operation.execution.require_idempotency_key) return true;
  // It may be the retry of one that was kept before its session lapsed.
  const http::Headers& headers = live.caller.head().headers;
  return identity && identity->session && headers.count("idempotency-key") > 0 &&
         !http::cookie_values(headers, identity->session->cookie).empty();
}

/// Everything about the question that can be checked before the body is read.
Refusal show_head(LiveRequest& live, const std::optional<identity::Settings>& identity) {
  const http::RequestHead& head = live.caller.head();
  rules::Request& request = live.context.request;
  if (!request.subject && needs_subject(live, identity))
    return Rejection{401,
                     "This operation executes once for each caller, so it needs a credential."};
  if (identity) identity::remove_unused_cookies(head, *identity, live.outgoing.headers);
  Refusal refusal = decision::show_query(request, live.context.rules().shows_latin1_query);
  const rules::Operation& operation = *request.operation;
  if (!refusal && live.may_be_rpc_stream() && operation.execution.once &&
      (!operation.outage.keeps() || operation.is_unary_grpc))
    refusal = Rejection{400,
                        "This operation executes once, so it takes only a unary call, and gRPC "
                        "only under 'grpc: unary'."};
  if (!refusal && head.body.follows) {
    refusal = decision::check_body_type(head.headers["content-type"],
                                        head.headers.count("content-encoding") > 0, request);
  }
  return refusal;
}

bool has_whole_body(const LiveRequest& live) {
  return live.caller.body_progress() == http::Progress::complete;
}

bool may_hide_method(const LiveRequest& live) {
  const http::RequestHead& head = live.caller.head();
  return live.context.request.method == "POST" && head.body.follows &&
         rules::may_override_method(head.headers["content-type"]);
}

/// Applies it to what has been read of the body now, and to the rest as it streams.
Refusal screen_with(LiveRequest& live, http::Channel::Screen screen) {
  const std::string_view objection = screen(live.caller.body());
  if (!objection.empty()) return Rejection{400, std::string(objection)};
  if (!has_whole_body(live)) live.caller.screen_body(std::move(screen));
  return std::nullopt;
}

/// A body that only claims to be messages could be JSON, so it gets the `other` screen.
http::Channel::Screen unless_framed(http::Rpc kind, http::Channel::Screen other) {
  return [kind, other = std::move(other),
          is_framed = std::optional<bool>()](std::string_view piece) mutable -> std::string_view {
    if (piece.empty()) return "";
    if (!is_framed)
      is_framed = kind != http::Rpc::none && http::grpc::begins_with_frame(kind, piece);
    return *is_framed ? "" : other(piece);
  };
}

Refusal require_frames(LiveRequest& live) {
  return screen_with(live, unless_framed(live.rpc, [](std::string_view) {
                       return "The body is not what its type says.";
                     }));
}

Refusal screen_for_method(LiveRequest& live) {
  if (live.context.rules().form_method_override != rules::FormOverride::refused ||
      live.caller.is_screened() || !may_hide_method(live))
    return std::nullopt;
  rules::OverrideScanner scanner(live.caller.head().headers["content-type"]);
  return screen_with(live, unless_framed(live.rpc, std::move(scanner)));
}

/// Its body may never end, and `send.body: auto` would show none of it anyway.
bool is_decided_at_head(const LiveRequest& live) {
  const rules::Operation& operation = *live.context.request.operation;
  return live.may_be_rpc_stream() && !live.caller.head().body.length && !live.executes_once &&
         operation.shown_body == rules::BodyFormat::by_type && !operation.asks_as_envoy;
}

// One that was read before its operation was known must still meet that operation's limit.
bool needs_whole_body(const LiveRequest& live) {
  if (is_decided_at_head(live)) return false;
  return live.context.request.operation->shown_body != rules::BodyFormat::not_shown ||
         live.executes_once ||
         decision::recorded_format(live.context.request, live.caller.head()) !=
             rules::BodyFormat::not_shown ||
         (!live.caller.body().empty() && has_whole_body(live));
}

Refusal show_body(LiveRequest& live) {
  namespace footprint = decision::footprint;
  rules::Request& request = live.context.request;
  const std::string& body = live.caller.body();
  if (body.empty()) return std::nullopt;
  decision::Share& memory = live.caller.memory();
  const std::size_t held = memory.size() + footprint::of_sending(body.size(), live.executes_once);
  if (!memory.resize(held + footprint::of_showing(request.operation->shown_body, body.size())))
    return result_of(http::no_memory);
  if (Refusal refusal = decision::show_body(live.caller.head().headers["content-type"], body,
                                            live.context.rules().shown_keys, request))
    return refusal;
  memory.shrink(held + footprint::of_question(request));
  return std::nullopt;
}

Refusal choose_recorded(LiveRequest& live) {
  rules::Request& request = live.context.request;
  if (request.operation->record.query.empty() && request.operation->record.body.empty())
    return std::nullopt;
  const rules::BodyFormat format = decision::recorded_format(request, live.caller.head());
  decision::Share parsed(live.caller.memory().account());
  if (!parsed.take(decision::footprint::of_showing(format, live.caller.body().size())))
    return result_of(http::no_memory);
  request.recorded = decision::recorded_values(request, format, live.caller.body());
  return std::nullopt;
}

/// A body that has been read whole goes on with its length, however it came.
void frame_whole_body(LiveRequest& live) {
  if (live.caller.head().body.follows && has_whole_body(live))
    live.outgoing.body = http::BodyHint::of_size(live.caller.body().size());
}

Refusal show_headers(LiveRequest& live) {
  rules::Request& request = live.context.request;
  if (!request.operation->asks_as_envoy)
    return decision::show_headers(http::all_fields(live.outgoing), request);
  request.arrival = decision::arrival_of(live);
  frame_whole_body(live);
  http::Headers fields = http::all_fields(live.outgoing);
  if (live.outgoing.body.follows && !live.outgoing.body.length)
    fields.add("Transfer-Encoding", "chunked");
  return decision::show_headers(fields, request);
}

Refusal show_contents(LiveRequest& live) {
  rules::Request& request = live.context.request;
  Refusal refusal;
  if (request.operation->shows_headers()) refusal = show_headers(live);
  if (!refusal && live.executes_once && live.rpc != http::Rpc::none &&
      !http::grpc::is_one_message(live.rpc, live.caller.body()))
    refusal = Rejection{400, "This call must be unary, with exactly one message."};
  if (!refusal) refusal = is_decided_at_head(live) ? require_frames(live) : show_body(live);
  if (!refusal) refusal = choose_recorded(live);
  if (!refusal && live.executes_once && !decision::digest_contents(live))
    refusal = result_of(http::no_memory);
  if (!refusal) refusal = screen_for_method(live);
  return refusal;
}

bool is_admitted_preflight(const http::RequestHead& head, const rules::Rules& rules) {
  return is_preflight(head) && rules.cors.admits(head.headers["origin"]);
}

Result admit_public(LiveRequest& live, rules::Permit permit) {
  frame_whole_body(live);
  Refusal refusal = charge_to_caller(live);
  if (!refusal) refusal = screen_for_method(live);
  return refusal ? std::move(*refusal) : passed(std::move(permit));
}

}  // namespace

Intake::Intake(decision::Shared& shared, store::Store& store)
    : shared_(shared), store_(store), headers_(shared.settings) {
  if (shared.identity) authenticator_.emplace(*shared.identity, shared.settings.cache_size());
}

net::Task<Intake::Admission> Intake::admit(LiveRequest& live) {
  if (const auto& problem = live.caller.problem()) {
    live.context.request.client_ip = live.caller.peer().ip_text;
    co_return result_of(*problem);
  }
  const http::RequestHead& head = live.caller.head();
  const rules::Rules& rules = live.context.rules();
  rules::Request& request = live.context.request;
  read_context(live);
  Refusal refusal = read_request_line(live, shared_.settings);
  if (refusal) co_return std::move(*refusal);
  prepare_outgoing(live);

  if (request.target.is_for_the_proxy()) {
    if (is_admitted_preflight(head, rules)) co_return Preflight{};
    refusal = co_await identify(live);
    if (!refusal) refusal = charge_to_caller(live);
    if (!refusal) co_return ForTheProxy{};
  } else if (rules.form_method_override == rules::FormOverride::obeyed && may_hide_method(live)) {
    refusal = co_await apply_form_override(live);
  }
  if (refusal) co_return std::move(*refusal);
  rules::Routing routing = rules.route(request, is_preflight(head));
  if (auto* rejection = std::get_if<Rejection>(&routing)) co_return std::move(*rejection);
  if (auto* permit = std::get_if<rules::Permit>(&routing))
    co_return admit_public(live, std::move(*permit));

  if (authenticator_ && !request.subject) refusal = co_await identify(live);
  if (!refusal) refusal = charge_to_caller(live);
  if (refusal) co_return std::move(*refusal);
  const RepeatCheck check = plan_repeat_check(live, shared_, store_);
  refusal = show_head(live, shared_.settings.identity);
  if (!refusal && check != RepeatCheck::none) refusal = co_await look_for_repeat(live, check);
  // Only now is it known whether the request executes once.
  if (!refusal) refusal = prepare_to_store(live);
  if (!refusal && needs_whole_body(live)) refusal = co_await read_body(live, body_limit(request));
  if (!refusal) refusal = show_contents(live);
  if (refusal) co_return std::move(*refusal);
  frame_whole_body(live);
  co_return AskThePdp{};
}

void Intake::prepare_outgoing(LiveRequest& live) const {
  constexpr std::size_t room_for_own_fields = 384;
  const http::RequestHead& head = live.caller.head();
  http::RequestHead& outgoing = live.outgoing;
  outgoing.authority = head.authority.empty() ? shared_.upstream.url.authority() : head.authority;
  outgoing.version = head.version;
  outgoing.body = head.body;
  outgoing.websocket = head.websocket;
  outgoing.accepts_trailers = head.accepts_trailers;
  live.caller.withhold_trailers(
      [this, &live](std::string_view name) { return is_unwanted_trailer(live, name); });
  outgoing.headers.reserve(head.headers.size_in_bytes() + room_for_own_fields);
  headers_.add_forwarded(outgoing.headers, head, live.caller.peer(), live.peer_is_trusted);
  decision::remove_policy_headers(outgoing.headers, live.context.rules());
}

// A trailer comes after the decision, so none may pass that could stand in for what was decided on.
bool Intake::is_unwanted_trailer(const LiveRequest& live, std::string_view name) const {
  const rules::Operation& operation = *live.context.request.operation;
  const auto is_shown = [&](const std::string& shown) {
    return http::folds_to(name, http::folded(shown));
  };
  // gRPC has none from a client.
  return live.rpc == http::Rpc::grpc || operation.shows_all_headers ||
         live.caller.head().headers.count(name) > 0 ||
         std::ranges::any_of(operation.shown_headers, is_shown) || !headers_.passes(name, false) ||
         rules::is_credential(name) || http::folds_to(name, "idempotency-key") ||
         http::folds_to_any(name, live.context.rules().policy_headers);
}

net::Task<Refusal> Intake::identify(LiveRequest& live) {
  if (!authenticator_) co_return std::nullopt;
  const identity::Authenticator::Arrival arrival{live.peer_is_trusted,
                                                 decision::address_id(live.context.request),
                                                 live.context.rules().cors, true};
  identity::Identified who = co_await authenticator_->identify(live.caller, arrival);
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
    may_be_public =
        std::holds_alternative<rules::Permit>(live.context.rules().route(request, false)) ||
        may_be_public;
    limit = std::max(limit, body_limit(request));
  }
  Refusal refusal;
  // A stranger must not be able to fill the memory that bodies share.
  if (!may_be_public) refusal = co_await identify(live);
  if (!refusal) refusal = charge_to_caller(live);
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

net::Task<Refusal> Intake::look_for_repeat(LiveRequest& live, RepeatCheck check) {
  if (check != RepeatCheck::by_key) {
    const auto problem =
        co_await live.caller.read_body(body_limit(live.context.request), live.body_memory);
    // Its rule lets it be streamed, so being too large to compare is no reason to refuse it.
    if (problem && problem->status == 413) co_return std::nullopt;
    if (problem) co_return result_of(*problem);
    if (!decision::digest_contents(live)) co_return result_of(http::no_memory);
  }
  co_await check_for_repeat(check, live, shared_, store_);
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
