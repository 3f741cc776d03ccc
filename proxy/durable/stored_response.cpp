#include "proxy/durable/stored_response.hpp"

#include <fmt/core.h>

#include "rules/credentials.hpp"

namespace holdfast::durable {
namespace {

http::Response unpack_answer(std::string_view packed) {
  const std::size_t head_end = packed.find("\r\n\r\n");
  std::string_view head = packed.substr(0, head_end + 2);
  const int status = text::to_number<int>(text::trimmed(text::take_until(head, '\n'))).value_or(0);
  return {status, std::string(head), std::string(packed.substr(head_end + 4))};
}

}  // namespace

std::string pack_answer(const http::Head& response, std::string_view body) {
  std::string packed = fmt::format("{}\r\n", response.status);
  for (const auto& [name, value] : response.fields) {
    if (is_reserved(name) || rules::is_credential(name) || text::equal_ignoring_case(name, "date"))
      continue;
    http::append_field(packed, name, value);
  }
  text::append(packed, "\r\n", body);
  return packed;
}

net::Task<> answer_from_store(Services& services, LiveRequest& live, Report& report,
                             const store::Contents& contents) {
  report.disposition = rules::Disposition::repeat;
  if (report.result != rules::ResultName::allowed || !contents.response) {
    report.status = 409;
    return services.refuse(live, report);
  }
  http::Response response = unpack_answer(*contents.response);
  http::append_field(response.headers, "Holdfast-Decision-Id", live.context.decision_id);
  http::append_field(response.headers, "Holdfast-Request-Id", contents.record.id);
  http::append_field(response.headers, "Holdfast-Disposition", name(report.disposition));
  // The answer's own freshness would let a cache serve it without a current allow.
  http::append_field(response.headers, "Cache-Control", "no-store");
  report.status = response.status;
  services.recorder.decision(live.context, report);
  services.recorder.count(live.context, report);
  return live.caller.respond(std::move(response));
}

}  // namespace holdfast::durable
