#include "proxy/durable/status_resource.hpp"

#include "formats/timestamp.hpp"
#include "proxy/decision/stored_identity.hpp"
#include "proxy/durable/contents.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/durable/stored_response.hpp"

namespace holdfast::durable {
namespace {

using decision::Ending;
using decision::LiveRequest;
using decision::Services;
using rules::CannotDetermine;

Ending refuse(LiveRequest& live, decision::Result result) {
  live.report = decision::decision_on(std::move(result)).report;
  return decision::OwnResponse{};
}

Ending not_found(LiveRequest& live) {
  return refuse(
      live, rules::Rejection{404, "There is no such request, or no such route under /.holdfast/."});
}

Ending conflict(LiveRequest& live, const store::Record& record, std::string_view detail) {
  Ending ending = refuse(live, rules::Rejection{409, std::string(detail)});
  describe(live.report, record);
  return ending;
}

http::Response status_response(const store::Record& record) {
  json::Writer out;
  write_status(record, out.begin_object());
  return {200,
          {{"Cache-Control", "no-store"}, {"Content-Type", "application/json"}},
          out.end_object().str() + '\n'};
}

net::Task<Ending> cancel(Services& services, LiveRequest& live, const store::Record& record) {
  const rules::Subject& requester = *live.context.request.subject;
  const store::Dismissal cancellation{
      record.id,
      rules::RequestState::cancelled,
      "caller.cancelled",
      "",
      {store::Action{"cancel", requester.id, requester.issuer, ""}}};
  live.may_have_taken_effect = true;
  const auto stored = co_await services.store.dismiss(cancellation, live.store_client());
  if (const auto* failure = std::get_if<CannotDetermine>(&stored)) co_return refuse(live, *failure);
  const store::Record now = std::get<store::Changed>(stored).record.value_or(record);
  if (now.state == rules::RequestState::cancelled) co_return status_response(now);
  co_return conflict(live, now, "Only a request that is still waiting can be cancelled.");
}

net::Task<Ending> show_response(Services& services, LiveRequest& live,
                                const store::Record& record) {
  if (record.state != rules::RequestState::completed)
    co_return conflict(live, record, "The request has not completed, so it has no response.");
  const auto stored = co_await read_contents(services.store, record, live.context.worker_rules,
                                             live.caller.memory().account(), live.caller.waiter());
  if (const auto* failure = std::get_if<CannotDetermine>(&stored)) co_return refuse(live, *failure);
  const auto& contents = std::get<store::Contents>(stored);

  StoredRequest original(contents, live.context.worker_rules, pdp::Attempt::live);
  co_return co_await answer_if_allowed_now(services, live, original, contents);
}

}  // namespace

void write_status(const store::Record& record, json::Writer& out) {
  out.member("id", record.id)
      .member("operation", record.operation)
      .member("state", name(record.state));
  out.member_or_null("expires_at", record.expires).member_or_null("reason", record.reason);
  out.key("upstream_status")
      .raw(record.upstream_status ? std::to_string(*record.upstream_status) : "null");
}

net::Task<Ending> serve_status_resource(Services& services, LiveRequest& live) {
  const rules::Request& request = live.context.request;
  const std::vector<std::string>& path = request.target.segments;
  const bool wants_response = path.size() == 4 && path[3] == "response";
  const bool reads = request.method == "GET" || request.method == "HEAD";
  const bool is_route = (path.size() == 3 || wants_response) && path[1] == "requests" &&
                        (reads || (request.method == "DELETE" && !wants_response));
  if (request.subject && request.subject->is_unproven) {
    co_return refuse(live, rules::Rejection{401,
                                            "The token is bound to a key, and under bound_tokens: "
                                            "upstream Holdfast cannot check that you hold it."});
  }
  std::optional<store::Record> record;
  if (is_route && request.subject && services.store.in_use()) {
    auto stored = co_await services.store.read(live.store_client(), store::find, path[2]);
    if (const auto* failure = std::get_if<CannotDetermine>(&stored))
      co_return refuse(live, *failure);
    record = std::get<0>(std::move(stored));
  }
  // Someone else's request looks just like one that does not exist.
  if (!record || record->caller != decision::caller_digest(*request.subject))
    co_return not_found(live);
  if (!record->who()["subject"].is_set() && !request.subject->tenant.empty())
    co_return refuse(live, unreadable());
  if (!decision::is_of_tenant(*record, *request.subject)) co_return not_found(live);
  if (wants_response) co_return co_await show_response(services, live, *record);
  if (reads) co_return status_response(*record);
  co_return co_await cancel(services, live, *record);
}

}  // namespace holdfast::durable
