#include "proxy/gateway/upstream.hpp"

namespace holdfast::gateway {
namespace {

using http::append_field;

constexpr std::size_t room_for_own_fields = 320;

void append_authority(std::string& out, const Inquiry& inquiry, const Shared& shared) {
  constexpr std::string_view authority = "pdp";
  append_field(out, "Holdfast-Decision-Id", inquiry.decision_id);
  append_field(out, "Holdfast-Authority", authority);
  if (const auto& subject = inquiry.request.subject) {
    append_field(out, "Holdfast-Subject", subject->id);
    if (!subject->tenant.empty()) append_field(out, "Holdfast-Tenant", subject->tenant);
  }
  if (shared.asserter) {
    append_field(out, shared.asserter->header(),
                 shared.asserter->assertion(inquiry.request, inquiry.decision_id, authority));
  }
}

}  // namespace

io::Task<std::optional<http::RelayFailure>> Upstream::send(rules::Permit permit) {
  const http::Head& head = visit_.exchange.head();
  const rules::Target& target = visit_.inquiry.request.target;
  const bool is_protected = permit.authority() != rules::Authority::public_route;
  std::string out;
  out.reserve(head.bytes.size() + room_for_own_fields);
  text::append(out, head.method, " ", target.path, target.query, " HTTP/1.1\r\n");
  append_field(out, "Host",
               head.host.empty() ? std::string_view(shared_.upstream.url.authority()) : head.host);
  const std::string_view replaced =
      is_protected && shared_.asserter ? std::string_view(shared_.asserter->header()) : "";
  shared_.headers.append_forwarded(out, head, visit_.exchange.peer(), visit_.peer_is_trusted,
                                   replaced);
  if (is_protected) append_authority(out, visit_.inquiry, shared_);
  return relay_.send(std::move(out), permit.expires());
}

int Upstream::begin_response() {
  const http::Head& response = relay_.response();
  std::string fields;
  fields.reserve(response.bytes.size() + room_for_own_fields);
  for (const auto& [name, value] : response.fields) {
    if (!is_reserved(name)) append_field(fields, name, value);
  }
  if (!visit_.inquiry.is_public()) {
    append_field(fields, "Holdfast-Decision-Id", visit_.inquiry.decision_id);
  }
  relay_.begin_response(fields);
  return response.status;
}

}  // namespace holdfast::gateway
