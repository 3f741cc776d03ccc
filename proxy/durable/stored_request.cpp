#include "proxy/durable/stored_request.hpp"

#include "formats/header_names.hpp"
#include "proxy/decision/own_headers.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "proxy/decision/shown_body.hpp"
#include "proxy/decision/stored_identity.hpp"
#include "proxy/durable/stored_trailers.hpp"
#include "proxy/support/digest.hpp"
#include "rules/credentials.hpp"

namespace holdfast::durable {

using rules::CannotDetermine;

namespace {

/// The reverse of the request line and `all_fields`.
http::RequestHead read_head(std::string_view text) {
  http::RequestHead head;
  head.method = text::take_until(text, ' ');
  head.target = text::take_until(text, ' ');
  text::take_until(text, '\n');
  head.headers = http::read_lines(text);
  head.authority = head.headers["host"];
  if (const auto length = text::to_number<std::uint64_t>(head.headers["content-length"]))
    head.body = http::BodyHint::of_size(*length);
  head.headers.remove_if([](std::string_view name) {
    return http::folds_to(name, "host") || http::folds_to(name, "content-length");
  });
  return head;
}

}  // namespace

std::string pack(const decision::LiveRequest& live, const decision::Shared& shared,
                 bool for_replay) {
  const rules::Request& request = live.context.request;
  const rules::Operation& operation = *request.operation;
  const bool keeps_credentials = for_replay && operation.outage.keeps_credentials;
  http::Headers fields = http::all_fields(live.outgoing);
  fields.remove_if([&](std::string_view name) {
    const auto is_it = [&](const std::string& shown) {
      return http::folds_to(name, http::folded(shown));
    };
    const bool is_shown = shared.store.settings.encryption_key_file &&
                          ((operation.shows_all_headers && for_replay) ||
                           std::ranges::any_of(operation.shown_headers, is_it));
    return !keeps_credentials && rules::is_credential(name) && !is_shown;
  });

  if (for_replay) add_trailers(fields, live.caller.trailers());

  json::Writer facts;
  decision::write_identifiers(request, facts.begin_object());
  facts.member("trace_id", live.context.trace_id);
  facts.member("body_sha256", live.body_sha256).key("keeps_credentials").boolean(keeps_credentials);

  if (operation.shown_body != rules::BodyFormat::not_shown || operation.shows_headers() ||
      !operation.inputs.empty()) {
    facts.key("shows_more").boolean(true);
  }
  if (request.arrival) rules::write_arrival(*request.arrival, facts.key("arrival"));
  if (!request.target.verbatim_path.empty()) facts.member("path", request.target.path);
  if (request.target.has_opaque_tail) facts.key("opaque").boolean(true);
  const std::string path = keeps_credentials ? request.target.upstream_path()
                                             : rules::path_without_credentials(request.target);
  const bool needs_body = for_replay || operation.shown_body != rules::BodyFormat::not_shown;
  std::string packed = facts.end_object().str();
  text::append(packed, "\n", live.outgoing.method, " ", path, request.target.query,
               " HTTP/1.1\r\n");
  http::append_lines(packed, fields);
  text::append(packed, "\r\n", needs_body ? std::string_view(live.caller.body()) : "");
  return packed;
}

StoredRequest::StoredRequest(const store::Contents& contents,
                             std::shared_ptr<decision::WorkerRuleSet> worker_rules,
                             pdp::Attempt attempt)
    : context(std::move(worker_rules)) {
  context.attempt = attempt;
  context.set_stored_operation(contents.record.operation);
  if (attempt == pdp::Attempt::deferred) context.request.accepted_at = contents.record.accepted;
  obstacle = contents.request ? unpack(*contents.request) : unreadable();
}

std::optional<decision::Result> StoredRequest::unpack(std::string_view packed) {
  const json::Value facts = json::parse_or_absent(text::take_until(packed, '\n'));
  const std::size_t head_end = packed.find("\r\n\r\n");
  if (!facts.is_set() || head_end == std::string_view::npos) return unreadable();
  head_ = read_head(packed.substr(0, head_end + 2));
  trailers_ = take_trailers(head_.headers);
  decision::remove_policy_headers(head_.headers, context.rules());
  body_ = packed.substr(head_end + 4);
  body_sha256_ = facts["body_sha256"].text;
  keeps_credentials_ = facts["keeps_credentials"].boolean().value_or(false);

  rules::Request& request = context.request;
  const std::string_view target = head_.target;
  request.target.path = target.substr(0, target.find('?'));
  request.target.query = target.substr(request.target.path.size());
  if (facts["path"].is_set())
    request.target.verbatim_path = std::exchange(request.target.path, facts["path"].text);
  request.target.has_opaque_tail = facts["opaque"].is_set();
  decision::read_identifiers(facts, request, context.stored_route->pattern);
  request.arrival = rules::read_arrival(facts["arrival"]);
  context.trace_id = facts["trace_id"].text;
  if (!context.trace_id.empty())
    request.trace_headers.push_back({"traceparent", std::string(head_.headers["traceparent"])});

  capture_anew();

  // A question that lacked what the policy expects could be allowed by mistake.
  const bool lacks_something =
      request.operation == &context.stored_route->former_operation
          ? facts["shows_more"].is_set()
          : request.operation->shown_body != rules::BodyFormat::not_shown &&
                support::sha256(body_) != body_sha256_;
  std::optional<rules::Rejection> rejection =
      decision::show_query(request, context.rules().shows_latin1_query);
  if (!rejection) rejection = decision::show_headers(http::all_fields(head_), request);
  if (!rejection && !body_.empty()) {
    rejection = decision::check_body_type(head_.headers["content-type"],
                                          !head_.headers["content-encoding"].empty(), request);
  }
  if (!rejection)
    rejection = decision::show_body(head_.headers["content-type"], body_,
                                    context.rules().shown_keys, request);
  // It was stored for a policy of another kind, perhaps without the credentials that this reads.
  const bool suits_another_policy = request.operation->asks_as_envoy && !request.arrival &&
                                    context.attempt == pdp::Attempt::deferred;
  if (lacks_something || suits_another_policy || rejection) return no_longer_askable();
  return std::nullopt;
}

// The operation's parameters may have been renamed.
void StoredRequest::capture_anew() {
  rules::Request& request = context.request;
  const rules::PathSettings lenient{true, true, context.rules().paths.opaque};
  auto target = rules::canonical_target(request.target.upstream_path(), lenient);
  if (!std::holds_alternative<rules::Target>(target)) return;
  rules::Request today;
  today.method = request.method;
  today.target = std::get<rules::Target>(std::move(target));
  if (std::holds_alternative<rules::Rejection>(context.rules().route(today, false))) return;
  // Under other `opaque_paths` it may read as another resource than the one that will be sent.
  if (today.operation != request.operation || today.target.path != request.target.path) return;
  request.pattern = today.pattern;
  request.resource = std::move(today.resource);
}

CannotDetermine unreadable() {
  return {rules::cause::store_unavailable, rules::Fault::not_the_pdps_health,
          "no key in store.encryption_key_file decrypts the request"};
}

CannotDetermine no_longer_askable() {
  return {rules::cause::rules_changed, rules::Fault::not_the_pdps_health,
          "the rules no longer say how to ask about this request"};
}

bool StoredRequest::is_asked_like(const rules::Request& other) const {
  const auto without_credentials = [](std::vector<rules::Capture> headers) {
    std::erase_if(headers,
                  [](const rules::Capture& header) { return rules::is_credential(header.name); });
    return headers;
  };
  return !obstacle &&
         without_credentials(context.request.headers) == without_credentials(other.headers);
}

std::optional<std::string> StoredRequest::without_body(std::string_view packed) const {
  if (body_.empty() || context.request.operation->shown_body != rules::BodyFormat::not_shown)
    return std::nullopt;
  return std::string(packed.substr(0, packed.size() - body_.size()));
}

http::RequestHead StoredRequest::outgoing_head() const {
  http::RequestHead head = head_;
  if (!keeps_credentials_) head.headers.remove_if(rules::is_credential);
  http::forget_attempt(head.headers);
  return head;
}

}  // namespace holdfast::durable
