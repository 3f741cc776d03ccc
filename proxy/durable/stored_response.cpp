#include "proxy/durable/stored_response.hpp"

#include <fmt/core.h>

#include "proxy/http/header_names.hpp"
#include "rules/credentials.hpp"

namespace holdfast::durable {
namespace {

http::Response unpack_answer(std::string_view packed) {
  const std::size_t head_end = packed.find("\r\n\r\n");
  std::string_view head = packed.substr(0, head_end + 2);
  const int status = text::to_number<int>(text::trimmed(text::take_until(head, '\n'))).value_or(0);
  return {status, http::read_lines(head), std::string(packed.substr(head_end + 4))};
}

}  // namespace

std::string pack_answer(const http::ResponseHead& response, std::string_view body) {
  std::string packed = fmt::format("{}\r\n", response.status);
  http::Headers kept = response.headers;
  kept.remove_if([](std::string_view name) {
    return http::is_reserved(name) || rules::is_credential(name) ||
           text::equal_ignoring_case(name, "date");
  });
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
  response.headers.add("Holdfast-Decision-Id", live.context.decision_id);
  response.headers.add("Holdfast-Request-Id", contents.record.id);
  response.headers.add("Holdfast-Disposition", name(report.disposition));
  // The answer's own freshness would let a cache serve it without a current allow.
  response.headers.add("Cache-Control", "no-store");
  report.status = response.status;
  services.recorder.decision(live.context, report);
  services.recorder.count(live.context, report);
  return response;
}

}  // namespace holdfast::durable
