#include "proxy/durable/stored_request.hpp"

#include "proxy/decision/stored_identity.hpp"
#include "proxy/decision/own_headers.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "proxy/support/digest.hpp"
#include "rules/credentials.hpp"

namespace holdfast::durable {

using rules::CannotDetermine;

std::string pack(const LiveRequest& live, const Shared& shared, bool for_replay) {
  const rules::Request& request = live.context.request;
  const rules::Operation& operation = *request.operation;
  const bool keeps_credentials = for_replay && operation.outage.keeps_credentials;
  const std::string head =
      without_fields(whole_outgoing_head(live, shared), [&](std::string_view name) {
        const auto is_it = [&](const std::string& shown) { return folds_to(name, folded(shown)); };
        const bool is_shown = shared.store.settings.encryption_key_file &&
                              std::ranges::any_of(operation.shown_headers, is_it);
        return !keeps_credentials && rules::is_credential(name) && !is_shown;
      });

  json::Writer facts;
  write_identifiers(request, facts.begin_object());
  facts.member("trace_id", live.context.trace_id);
  facts.member("body_sha256", live.body_sha256)
      .key("keeps_credentials")
      .boolean(keeps_credentials);

  if (operation.shown_body != rules::BodyFormat::not_shown || !operation.shown_headers.empty() ||
      !operation.inputs.empty()) {
    facts.key("shows_more").boolean(true);
  }
  const bool needs_body = for_replay || operation.shown_body != rules::BodyFormat::not_shown;
  std::string packed = facts.end_object().str();
  text::append(packed, "\n", head, "\r\n",
               needs_body ? std::string_view(live.caller.body()) : "");
  return packed;
}

StoredRequest::StoredRequest(const store::Contents& contents, std::shared_ptr<WorkerRuleSet> worker_rules,
                         pdp::Attempt attempt)
    : context(std::move(worker_rules)) {
  context.attempt = attempt;
  context.set_operation(contents.record.operation, former_operation_);
  if (attempt == pdp::Attempt::deferred) context.request.accepted_at = contents.record.accepted;
  obstacle = contents.request ? unpack(*contents.request) : unreadable();
}

std::optional<Result> StoredRequest::unpack(std::string_view packed) {
  const json::Value facts = json::parse_or_absent(text::take_until(packed, '\n'));
  const std::size_t head_end = packed.find("\r\n\r\n");
  if (!facts.is_set() || head_end == std::string_view::npos) return unreadable();
  head_ = packed.substr(0, head_end + 2);
  body_ = packed.substr(head_end + 4);
  body_sha256_ = facts["body_sha256"].text;
  keeps_credentials_ = facts["keeps_credentials"].boolean().value_or(false);

  rules::Request& request = context.request;
  text::take_until(packed, ' ');
  std::string_view target = text::take_until(packed, ' ');
  request.target.path = target.substr(0, target.find('?'));
  request.target.query = target.substr(request.target.path.size());
  read_identifiers(facts, request, pattern_);
  context.trace_id = facts["trace_id"].text;
  if (!context.trace_id.empty())
    http::append_field(request.trace_headers, "traceparent", field_of(head_, "traceparent"));

  capture_anew();

  // A question that lacked what the policy expects could be allowed by mistake.
  const bool lacks_something =
      request.operation == &former_operation_
          ? facts["shows_more"].is_set()
          : request.operation->shown_body != rules::BodyFormat::not_shown &&
                support::sha256(body_) != body_sha256_;
  std::optional<rules::Rejection> rejection = show_query(request);
  if (!rejection) rejection = show_headers(head_, request);
  if (!rejection && !body_.empty()) {
    rejection = check_body_type(field_of(head_, "content-type"),
                                !field_of(head_, "content-encoding").empty(), request);
  }
  if (!rejection) rejection = show_body(body_, request);
  if (lacks_something || rejection) return no_longer_askable();
  return std::nullopt;
}

// The operation's parameters may have been renamed.
void StoredRequest::capture_anew() {
  rules::Request& request = context.request;
  auto target = rules::canonical_target(request.target.path, rules::EncodedSlashes::keep);
  if (!std::holds_alternative<rules::Target>(target)) return;
  rules::Request today;
  today.method = request.method;
  today.target = std::get<rules::Target>(std::move(target));
  context.rules().route(today, false);
  if (today.operation != request.operation) return;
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

std::string StoredRequest::outgoing_head() const {
  return keeps_credentials_ ? head_ : without_fields(head_, rules::is_credential);
}

}  // namespace holdfast::durable
