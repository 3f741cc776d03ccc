#include "proxy/durable/status_resource.hpp"

#include "formats/timestamp.hpp"
#include "proxy/durable/stored_response.hpp"
#include "proxy/decision/stored_identity.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/decision/own_headers.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "rules/credentials.hpp"

namespace holdfast::durable {
namespace {

using rules::CannotDetermine;
using State = rules::RequestState;

constexpr std::string_view not_found =
    "There is no such request, or no such route under /.holdfast/.";

net::Task<> refuse(Services& services, LiveRequest& live, Result ruling) {
  const Report report = decision_on(std::move(ruling)).report;
  co_await services.refuse(live, report);
}

net::Task<> reject(Services& services, LiveRequest& live, int status, std::string_view detail) {
  return refuse(services, live, rules::Rejection{status, std::string(detail)});
}

net::Task<> fail(Services& services, LiveRequest& live, const CannotDetermine& failure) {
  return refuse(services, live, failure);
}

net::Task<> conflict(Services& services, LiveRequest& live, const store::Record& record,
                    std::string_view detail) {
  Report report;
  report.status = 409;
  report.detail = detail;
  describe(report, record);
  co_await services.refuse(live, report);
}

net::Task<> show(LiveRequest& live, const store::Record& record) {
  json::Writer out;
  write_status(record, out.begin_object());
  return live.caller.respond({200,
                                 "Cache-Control: no-store\r\nContent-Type: application/json\r\n",
                                 out.end_object().str() + '\n'});
}

net::Task<> cancel(Services& services, LiveRequest& live, const store::Record& record) {
  const store::Dismissal cancellation{record.id, State::cancelled, "caller.cancelled", ""};
  const auto stored = co_await services.store.dismiss(cancellation, live.caller.waiter());
  if (const auto* failure = std::get_if<CannotDetermine>(&stored))
    co_return co_await fail(services, live, *failure);
  const store::Record now = std::get<store::Changed>(stored).record.value_or(record);
  if (now.state == State::cancelled) co_return co_await show(live, now);
  co_await conflict(services, live, now, "Only a request that is still waiting can be cancelled.");
}

/// The stored ones say nothing of who is asking now.
std::optional<rules::Rejection> show_current_credentials(const LiveRequest& live, const Shared& shared,
                                                         rules::Request& question) {
  std::erase_if(question.headers,
                [](const rules::Capture& header) { return rules::is_credential(header.name); });
  const std::string credentials =
      without_fields(outgoing_head(live, shared), std::not_fn(rules::is_credential));
  return show_headers(credentials, question);
}

/// The answer may hold protected data, so the original question is asked again, for the caller as
/// they are now.
net::Task<> show_response(Services& services, LiveRequest& live, const store::Record& record) {
  if (record.state != State::completed) {
    co_return co_await conflict(services, live, record,
                                "The request has not completed, so it has no response.");
  }
  const auto stored =
      co_await services.store.read(live.caller.waiter(), store::with_contents, record);
  if (const auto* failure = std::get_if<CannotDetermine>(&stored))
    co_return co_await fail(services, live, *failure);
  const auto& contents = std::get<store::Contents>(stored);

  StoredRequest kept(contents, live.context.worker_rules, pdp::Attempt::live);
  rules::Request& question = kept.context.request;
  if (question.subject && question.subject->tenant != live.context.request.subject->tenant) {
    co_return co_await reject(services, live, 404, not_found);
  }
  question.subject = live.context.request.subject;
  question.client_ip = live.context.request.client_ip;
  if (!kept.obstacle) kept.obstacle = show_current_credentials(live, services.shared, question);
  live.context.request = question;
  std::optional<Result> ruling = std::move(kept.obstacle);
  if (!ruling) ruling = co_await services.decider.decide(live.context, live.caller.waiter());
  Decision verdict = services.weigh(std::move(*ruling), live.context);
  describe(verdict.report, record);
  if (!verdict.permit) co_return co_await services.refuse(live, verdict.report);
  co_await answer_from_store(services, live, verdict.report, contents);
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

net::Task<> serve_status_resource(Services& services, LiveRequest& live) {
  const rules::Request& request = live.context.request;
  const std::vector<std::string>& path = request.target.segments;
  const bool wants_response = path.size() == 4 && path[3] == "response";
  const bool reads = request.method == "GET" || request.method == "HEAD";
  const bool is_route = (path.size() == 3 || wants_response) && path[1] == "requests" &&
                        (reads || (request.method == "DELETE" && !wants_response));
  std::optional<store::Record> record;
  if (is_route && request.subject && services.store.in_use()) {
    auto stored = co_await services.store.read(live.caller.waiter(), store::find, path[2]);
    if (const auto* failure = std::get_if<CannotDetermine>(&stored))
      co_return co_await fail(services, live, *failure);
    record = std::get<0>(std::move(stored));
  }
  // Someone else's request looks just like one that does not exist.
  if (!record || record->caller != caller_digest(*request.subject)) {
    co_return co_await reject(services, live, 404, not_found);
  }
  if (wants_response) co_return co_await show_response(services, live, *record);
  if (reads) co_return co_await show(live, *record);
  co_await cancel(services, live, *record);
}

}  // namespace holdfast::durable
