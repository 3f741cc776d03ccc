#include "proxy/admin/requests.hpp"

#include <fmt/format.h>

#include "formats/spelling.hpp"
#include "proxy/durable/contents.hpp"
#include "proxy/durable/status_resource.hpp"
#include "proxy/durable/stored_request.hpp"
#include "rules/credentials.hpp"

namespace holdfast::admin {
namespace {

using rules::CannotDetermine;

Refusal no_such_request() {
  return {404, "There is no such request."};
}

/// The request's authority, if the caller is a member who may see it.
const rules::EscalationAuthority* own_authority(const Call& call, const store::Record& record) {
  const rules::EscalationAuthority* authority = call.rules().find_authority(record.authority);
  return authority != nullptr && authority->covers(call.who, requester_of(record)) ? authority
                                                                                   : nullptr;
}

void write_request(const store::Record& record, json::Writer& out) {
  const json::Value who = record.who();
  durable::write_status(record, out);
  for (const std::string_view name : {"subject", "issuer", "tenant"})
    out.key(name).value(who[name]);
  out.member_or_null("authority", record.authority).member_or_null("cause", record.cause);
  out.member_or_null("accepted_at", record.accepted)
      .member_or_null("execution_id", record.execution_id);
}

// Whoever approves must see all that will be sent. An operator has no need to.
void write_contents(const durable::StoredRequest& kept, bool in_full, json::Writer& out) {
  const rules::Request& request = kept.context.request;
  if (request.method.empty()) {
    out.raw("null");
    return;
  }

  out.begin_object()
      .member("method", request.method)
      .member("path", rules::path_without_credentials(request.target));
  rules::write_captures(request.resource, out.key("resource"));
  if (in_full) {
    out.member("query", text::printable(request.target.query));
    http::Headers fields = http::all_fields(kept.outgoing_head());
    fields.add(kept.trailers());
    fields.remove_if(rules::is_credential);
    out.member("content_type", text::printable(fields["content-type"]));
    out.key("headers").begin_array();
    for (const auto [name, value] : fields)
      out.begin_object().member("name", name).member("value", text::printable(value)).end_object();
    out.end_array();
    out.key("body_bytes").number(std::ssize(kept.body()));
    text::is_utf8(kept.body()) ? out.member("body", kept.body()) : out.key("body").raw("null");
  }
  out.end_object();
}

Answer answer_to(const store::Stored<store::Changed>& stored, std::string_view only) {
  if (const auto* failure = std::get_if<CannotDetermine>(&stored)) return Refusal(*failure);
  const auto& [record, by_this_call] = std::get<store::Changed>(stored);
  if (!record) return no_such_request();
  if (!by_this_call) return wrong_state(only, *record);
  return request_json(*record);
}

}  // namespace

rules::Requester requester_of(const store::Record& record) {
  const json::Value who = record.who();
  return {std::string(who["subject"].string().value_or("")),
          std::string(who["tenant"].string().value_or(""))};
}

std::string request_json(const store::Record& record) {
  json::Writer out;
  write_request(record, out.begin_object());
  return out.end_object().str();
}

Refusal wrong_state(std::string_view only, const store::Record& record) {
  Refusal refusal(
      409, fmt::format("This is only for {}, and this one is {}.", only, name(record.state)));
  refusal.state = record.state;
  return refusal;
}

net::Task<std::variant<store::Contents, Refusal>> find_request(Call& call) {
  if (!call.store.in_use()) co_return no_such_request();
  const auto found = co_await call.store.read(call.waiter, store::find, call.id);
  if (const auto* failure = std::get_if<CannotDetermine>(&found)) co_return Refusal(*failure);
  const std::optional<store::Record>& record = std::get<0>(found);
  if (!record) co_return no_such_request();
  if (!call.is_operator && own_authority(call, *record) == nullptr) {
    co_return Refusal(403, "This request was not escalated to you.");
  }
  const decision::Account account{&call.shared.memory, decision::caller_id(call.who)};
  auto stored =
      co_await durable::read_contents(call.store, *record, call.worker_rules, account, call.waiter);
  if (const auto* failure = std::get_if<CannotDetermine>(&stored)) co_return Refusal(*failure);
  co_return std::get<store::Contents>(std::move(stored));
}

net::Task<Answer> list_requests(Call& call) {
  const auto paging = call.paging();
  if (const auto* refusal = std::get_if<Refusal>(&paging)) co_return *refusal;
  const std::string_view state = call.parameter("state");
  const store::RequestFilter filter{rules::request_state_named(state),
                                    std::string(call.parameter("operation")), !call.is_operator};
  if (!state.empty() && !filter.state) {
    co_return Refusal(
        400, "There is no such state; " + text::suggestion(state, rules::request_state_names));
  }

  store::Stored<store::Page<store::Record>> stored;
  if (call.store.in_use())
    stored =
        co_await call.store.read(call.waiter, store::list_requests, filter, std::get<0>(paging));
  if (const auto* failure = std::get_if<CannotDetermine>(&stored)) co_return Refusal(*failure);
  const auto& [records, next] = std::get<0>(stored);
  json::Writer out;
  out.begin_object().key("requests").begin_array();
  for (const store::Record& record : records) {
    if (call.is_operator || own_authority(call, record) != nullptr) out.raw(request_json(record));
  }
  co_return end_page(next, out);
}

net::Task<Answer> show_request(Call& call) {
  const auto found = co_await find_request(call);
  if (const auto* refusal = std::get_if<Refusal>(&found)) co_return *refusal;
  const auto& contents = std::get<store::Contents>(found);
  const store::Record& record = contents.record;
  const rules::EscalationAuthority* own = own_authority(call, record);

  json::Writer out;
  write_request(record, out.begin_object());
  out.member("rules_version", call.rules().version);
  out.key("may_decide")
      .boolean(record.state == rules::RequestState::awaiting_authority && own != nullptr &&
               !own->objection_to(call.who, requester_of(record)));
  out.key("checklist").begin_array();
  if (const rules::EscalationAuthority* authority = call.rules().find_authority(record.authority)) {
    for (const auto& [id, wording] : authority->checklist)
      out.begin_object().member("id", id).member("text", wording).end_object();
  }
  const durable::StoredRequest kept(contents, call.worker_rules, pdp::Attempt::deferred);
  write_contents(kept, own != nullptr, out.end_array().key("request"));
  co_return out.end_object().str();
}

net::Task<Answer> resolve_request(Call& call) {
  const std::optional<bool> delivered = call.body["delivered"].boolean();
  if (!delivered || call.reason().empty()) {
    co_return Refusal(422, R"(Send {"delivered": true or false, "reason": "how you know"}.)");
  }
  if (!call.store.in_use()) co_return no_such_request();
  const store::Resolution resolution{call.id, *delivered, "operator.resolved",
                                     call.action_record()};
  const auto stored = co_await call.store.write(call.waiter, store::resolve, resolution);
  co_return answer_to(stored, "an indeterminate request");
}

net::Task<Answer> cancel_request(Call& call) {
  return dismiss_request(
      call, {call.id, rules::RequestState::cancelled, "operator.cancelled", call.action_record()});
}

net::Task<Answer> dismiss_request(Call& call, store::Dismissal dismissal) {
  if (!call.store.in_use()) co_return no_such_request();
  const auto stored = co_await call.store.write(call.waiter, store::dismiss, std::move(dismissal));
  co_return answer_to(stored, "a request that is still waiting");
}

}  // namespace holdfast::admin
