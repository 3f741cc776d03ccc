#include "proxy/decision/own_headers.hpp"

namespace holdfast::decision {
namespace {

using http::append_field;

constexpr std::size_t room_for_own_fields = 320;

}  // namespace

std::string outgoing_head(const LiveRequest& live, const Shared& shared) {
  const http::Head& head = live.caller.head();
  const rules::Target& target = live.context.request.target;
  std::string out;
  out.reserve(head.bytes.size() + room_for_own_fields);
  text::append(out, head.method, " ", target.path, target.query, " HTTP/1.1\r\n");
  append_field(out, "Host",
               head.host.empty() ? std::string_view(shared.upstream.url.authority()) : head.host);
  shared.headers.append_forwarded(out, head, live.caller.peer(), live.peer_is_trusted);
  return out;
}

std::string whole_outgoing_head(const LiveRequest& live, const Shared& shared) {
  const http::Head& head = live.caller.head();
  std::string out = outgoing_head(live, shared);
  if (head.chunked || head.content_length) {
    append_field(out, "Content-Length", std::to_string(live.caller.body().size()));
  }
  return out;
}

void append_authority(std::string& head, const rules::Permit& permit, const DecisionContext& context,
                      const Shared& shared) {
  const std::string_view authority = name(permit.authority());
  if (shared.asserter) {
    const std::string& header = shared.asserter->header();
    head = without_fields(
        head, [&](std::string_view name) { return text::equal_ignoring_case(name, header); });
    append_field(head, header,
                 shared.asserter->assertion(context.request, context.decision_id, authority));
  }
  append_field(head, "Holdfast-Decision-Id", context.decision_id);
  append_field(head, "Holdfast-Authority", authority);
  if (const auto& subject = context.request.subject) {
    append_field(head, "Holdfast-Subject", subject->id);
    if (!subject->tenant.empty()) append_field(head, "Holdfast-Tenant", subject->tenant);
  }
}

std::string incoming_fields(const http::Head& response, const DecisionContext& context) {
  std::string fields;
  fields.reserve(response.bytes.size() + room_for_own_fields);
  for (const auto& [name, value] : response.fields) {
    if (!is_reserved(name)) append_field(fields, name, value);
  }
  if (!context.is_public()) append_field(fields, "Holdfast-Decision-Id", context.decision_id);
  return fields;
}

std::string_view field_of(std::string_view head, std::string_view name) {
  std::string_view found;
  for_each_field(head, [&](std::string_view candidate, std::string_view value) {
    if (text::equal_ignoring_case(candidate, name)) found = value;
  });
  return found;
}

}  // namespace holdfast::decision
