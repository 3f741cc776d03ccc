#include "proxy/durable/stored_response.hpp"

#include <fmt/core.h>

#include "formats/header_names.hpp"
#include "proxy/decision/arrival.hpp"
#include "proxy/decision/own_headers.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "proxy/durable/stored_trailers.hpp"
#include "rules/credentials.hpp"

namespace holdfast::durable {
namespace {

http::Response unpack_answer(std::string_view packed) {
  const std::size_t head_end = packed.find("\r\n\r\n");
  std::string_view head = packed.substr(0, head_end + 2);
  const int status = text::to_number<int>(text::trimmed(text::take_until(head, '\n'))).value_or(0);
  http::Response response{status, http::read_lines(head), std::string(packed.substr(head_end + 4))};
  response.trailers = take_trailers(response.headers);
  return response;
}

/// The stored ones say nothing of who is asking now.
std::optional<rules::Rejection> show_current_credentials(const decision::LiveRequest& live,
                                                         rules::Request& question) {
  std::erase_if(question.headers,
                [](const rules::Capture& header) { return rules::is_credential(header.name); });
  http::Headers credentials = live.outgoing.headers;
  credentials.remove_if(std::not_fn(rules::is_credential));
  return decision::show_headers(credentials, question);
}

}  // namespace

std::string pack_answer(const http::ResponseHead& response, std::string_view body,
                        const http::Headers& trailers) {
  std::string packed = fmt::format("{}\r\n", response.status);
  http::Headers kept = response.headers;
  kept.remove_if(http::is_reserved);
  kept.remove("date");
  add_trailers(kept, trailers);
  kept.remove_if(rules::is_credential);
  http::append_lines(packed, kept);
  text::append(packed, "\r\n", body);
  return packed;
}

decision::Ending answer_from_store(decision::Services& services, decision::LiveRequest& live,
                                   const store::Contents& contents) {
  decision::Report& report = live.report;
  report.disposition = rules::Disposition::repeat;
  if (report.result != rules::ResultName::allowed || !contents.response) {
    report.status = 409;
    return decision::OwnResponse{};
  }
  live.stored_memory = contents.memory;
  http::Response response = unpack_answer(*contents.response);
  mark_response(response.headers, live.context, report);
  response.headers.add("Holdfast-Request-Id", contents.record.id);
  response.headers.add("Holdfast-Disposition", name(report.disposition));
  // The answer's own freshness would let a cache serve it without a current allow.
  response.headers.add("Cache-Control", "no-store");
  report.status = response.status;
  services.recorder.decision(live.context, report);
  services.recorder.count(live.context, report);
  return response;
}

net::Task<decision::Ending> answer_if_allowed_now(decision::Services& services,
                                                  decision::LiveRequest& live,
                                                  StoredRequest& original,
                                                  const store::Contents& contents) {
  rules::Request& question = original.context.request;
  question.subject = live.context.request.subject;
  question.client_ip = live.context.request.client_ip;
  if (question.operation->asks_as_envoy) question.arrival = decision::arrival_of(live);
  if (!original.obstacle) original.obstacle = show_current_credentials(live, question);
  live.context.adopt_request(original.context);
  decision::Decision decided;
  if (original.obstacle) {
    decided = decision::decision_on(std::move(*original.obstacle));
  } else {
    decided = co_await services.decider.decide(live.context, live.caller.waiter());
  }
  live.report = std::move(decided.report);
  describe(live.report, contents.record);
  if (!decided.permit) co_return decision::OwnResponse{};
  co_return answer_from_store(services, live, contents);
}

}  // namespace holdfast::durable
