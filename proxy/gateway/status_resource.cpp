#include "proxy/gateway/status_resource.hpp"

#include "formats/timestamp.hpp"
#include "proxy/gateway/kept_answer.hpp"
#include "proxy/gateway/kept_identity.hpp"
#include "proxy/gateway/kept_request.hpp"
#include "proxy/gateway/outgoing.hpp"
#include "proxy/gateway/shown.hpp"
#include "rules/credentials.hpp"

namespace holdfast::gateway {
namespace {

using rules::CannotDetermine;
using State = rules::RequestState;

constexpr std::string_view not_found =
    "There is no such request, or no such route under /.holdfast/.";

io::Task<> refuse(Context& context, Visit& visit, Ruling ruling) {
  const Report report = verdict_on(std::move(ruling)).report;
  co_await context.refuse(visit, report);
}

io::Task<> reject(Context& context, Visit& visit, int status, std::string_view detail) {
  return refuse(context, visit, rules::Rejection{status, std::string(detail)});
}

io::Task<> fail(Context& context, Visit& visit, const CannotDetermine& failure) {
  return refuse(context, visit, failure);
}

io::Task<> conflict(Context& context, Visit& visit, const store::Record& record,
                    std::string_view detail) {
  Report report;
  report.status = 409;
  report.detail = detail;
  describe(report, record);
  co_await context.refuse(visit, report);
}

io::Task<> show(Visit& visit, const store::Record& record) {
  json::Writer out;
  write_status(record, out.begin_object());
  return visit.exchange.respond({200,
                                 "Cache-Control: no-store\r\nContent-Type: application/json\r\n",
                                 out.end_object().str() + '\n'});
}

io::Task<> cancel(Context& context, Visit& visit, const store::Record& record) {
  const store::Dismissal cancellation{record.id, State::cancelled, "caller.cancelled", ""};
  const auto stored = co_await context.store.dismiss(cancellation, visit.exchange.waiter());
  if (const auto* failure = std::get_if<CannotDetermine>(&stored))
    co_return co_await fail(context, visit, *failure);
  const store::Record now = std::get<store::Changed>(stored).record.value_or(record);
  if (now.state == State::cancelled) co_return co_await show(visit, now);
  co_await conflict(context, visit, now, "Only a request that is still waiting can be cancelled.");
}

/// The stored ones say nothing of who is asking now.
std::optional<rules::Rejection> show_current_credentials(const Visit& visit, const Shared& shared,
                                                         rules::Request& question) {
  std::erase_if(question.headers,
                [](const rules::Capture& header) { return rules::is_credential(header.name); });
  const std::string credentials =
      without_fields(outgoing_head(visit, shared), std::not_fn(rules::is_credential));
  return show_headers(credentials, question);
}

/// The answer may hold protected data, so the original question is asked again, for the caller as
/// they are now.
io::Task<> show_response(Context& context, Visit& visit, const store::Record& record) {
  if (record.state != State::completed) {
    co_return co_await conflict(context, visit, record,
                                "The request has not completed, so it has no response.");
  }
  const auto stored =
      co_await context.store.read(visit.exchange.waiter(), store::with_contents, record);
  if (const auto* failure = std::get_if<CannotDetermine>(&stored))
    co_return co_await fail(context, visit, *failure);
  const auto& contents = std::get<store::Contents>(stored);

  KeptRequest kept(contents, visit.inquiry.edition, pdp::Attempt::live);
  rules::Request& question = kept.inquiry.request;
  if (question.subject && question.subject->tenant != visit.inquiry.request.subject->tenant) {
    co_return co_await reject(context, visit, 404, not_found);
  }
  question.subject = visit.inquiry.request.subject;
  question.client_ip = visit.inquiry.request.client_ip;
  if (!kept.obstacle) kept.obstacle = show_current_credentials(visit, context.shared, question);
  visit.inquiry.request = question;
  std::optional<Ruling> ruling = std::move(kept.obstacle);
  if (!ruling) ruling = co_await context.decider.decide(visit.inquiry, visit.exchange.waiter());
  Verdict verdict = context.weigh(std::move(*ruling), visit.inquiry);
  describe(verdict.report, record);
  if (!verdict.permit) co_return co_await context.refuse(visit, verdict.report);
  co_await answer_from_store(context, visit, verdict.report, contents);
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

io::Task<> serve_status_resource(Context& context, Visit& visit) {
  const rules::Request& request = visit.inquiry.request;
  const std::vector<std::string>& path = request.target.segments;
  const bool wants_response = path.size() == 4 && path[3] == "response";
  const bool reads = request.method == "GET" || request.method == "HEAD";
  const bool is_route = (path.size() == 3 || wants_response) && path[1] == "requests" &&
                        (reads || (request.method == "DELETE" && !wants_response));
  std::optional<store::Record> record;
  if (is_route && request.subject && context.store.in_use()) {
    auto stored = co_await context.store.read(visit.exchange.waiter(), store::find, path[2]);
    if (const auto* failure = std::get_if<CannotDetermine>(&stored))
      co_return co_await fail(context, visit, *failure);
    record = std::get<0>(std::move(stored));
  }
  // Someone else's request looks just like one that does not exist.
  if (!record || record->caller != caller_digest(*request.subject)) {
    co_return co_await reject(context, visit, 404, not_found);
  }
  if (wants_response) co_return co_await show_response(context, visit, *record);
  if (reads) co_return co_await show(visit, *record);
  co_await cancel(context, visit, *record);
}

}  // namespace holdfast::gateway
