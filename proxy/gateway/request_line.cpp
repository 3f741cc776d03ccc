#include "proxy/gateway/request_line.hpp"

#include "formats/header_names.hpp"
#include "rules/method_override.hpp"

namespace holdfast::gateway {
namespace {

using rules::Rejection;

std::optional<Rejection> apply_header_override(const http::RequestHead& head,
                                               const rules::Rules& rules, std::string& method) {
  std::vector<std::string_view> values;
  for (const auto [name, value] : head.headers) {
    if (http::folds_to_any(name, http::method_overrides) && !value.empty()) values.push_back(value);
  }
  if (values.empty()) return std::nullopt;
  auto named = rules::method_named_by_headers(head.method, values, head.headers["content-type"],
                                              rules.header_method_override);
  if (auto* rejection = std::get_if<Rejection>(&named)) return std::move(*rejection);
  method = std::get<std::string>(std::move(named));
  return std::nullopt;
}

}  // namespace

std::optional<Rejection> read_request_line(decision::LiveRequest& live,
                                           const decision::Settings& settings) {
  const http::RequestHead& head = live.caller.head();
  const rules::Rules& rules = live.context.rules();
  rules::Request& request = live.context.request;
  request.method = head.method;
  auto target = rules::canonical_target(head.target, rules.paths);
  if (auto* rejection = std::get_if<Rejection>(&target)) {
    request.target.path = rules::path_for_record(head.target);
    return std::move(*rejection);
  }
  request.target = std::get<rules::Target>(std::move(target));
  if (settings.identity) identity::remove_query_token(request.target.query, *settings.identity);
  if (auto rejection = apply_header_override(head, rules, request.method)) return rejection;
  if ((request.method == "OPTIONS" || request.method == "TRACE") &&
      text::to_number<unsigned>(head.headers["max-forwards"]) == 0U) {
    return Rejection{400, "Max-Forwards is 0, so the request cannot go past this proxy."};
  }
  live.outgoing.method = request.method;
  text::append(live.outgoing.target, request.target.upstream_path(), request.target.query);
  return std::nullopt;
}

}  // namespace holdfast::gateway
