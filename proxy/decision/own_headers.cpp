#include "proxy/decision/own_headers.hpp"

#include "formats/header_names.hpp"
#include "formats/percent.hpp"

namespace holdfast::decision {
namespace {

void remove_listed(http::Headers& headers, const std::vector<std::string>& folded_names) {
  if (folded_names.empty()) return;
  headers.remove_if([&](std::string_view name) { return http::folds_to_any(name, folded_names); });
}

void apply(const rules::RequestChanges& changes, http::RequestHead& head) {
  remove_listed(head.headers, changes.withheld_headers);
  for (const auto& [header, value] : changes.headers) head.headers.add(header, value);
  if (changes.withheld_parameters.empty()) return;
  std::string_view rest = head.target;
  const std::string_view path = text::take_until(rest, '?');
  std::string query(rest);
  for (const std::string& name : changes.withheld_parameters)
    query = percent::without_field(query, name);
  text::append(query, query.empty() || changes.added_query.empty() ? "" : "&", changes.added_query);
  head.target = std::string(path) + (query.empty() ? "" : "?") + query;
}

}  // namespace

void add_authority(http::RequestHead& head, const rules::Permit& permit,
                   const DecisionContext& context, const Shared& shared) {
  http::Headers& request = head.headers;
  if (context.rules().asks_as_envoy()) remove_listed(request, context.rules().policy_headers);
  if (permit.authority() == rules::Authority::public_route) return;
  const std::string_view authority = name(permit.authority());
  if (const rules::RequestChanges* changes = permit.changes()) apply(*changes, head);
  if (shared.asserter) {
    const std::string& header = shared.asserter->header();
    request.remove(header);
    request.add(header,
                shared.asserter->assertion(context.request, context.decision_id, authority));
  }
  request.add("Holdfast-Decision-Id", context.decision_id);
  request.add("Holdfast-Authority", authority);
  if (const auto& subject = context.request.subject) {
    request.add("Holdfast-Subject", subject->id);
    if (!subject->tenant.empty()) request.add("Holdfast-Tenant", subject->tenant);
  }
}

void remove_policy_headers(http::Headers& request, const rules::Rules& rules) {
  if (!rules.asks_as_envoy()) remove_listed(request, rules.policy_headers);
}

void mark_response(http::Headers& response, const DecisionContext& context, const Report& report) {
  response.remove_if(http::is_reserved);
  if (!context.is_public()) response.add("Holdfast-Decision-Id", context.decision_id);
  if (!report.policy_response) return;
  for (const auto& [name, value] : report.policy_response->headers) response.add(name, value);
}

}  // namespace holdfast::decision
