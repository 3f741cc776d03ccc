#include "proxy/decision/own_headers.hpp"

#include "formats/header_names.hpp"

namespace holdfast::decision {

void add_authority(http::Headers& request, const rules::Permit& permit,
                   const DecisionContext& context, const Shared& shared) {
  if (permit.authority() == rules::Authority::public_route) return;
  const std::string_view authority = name(permit.authority());
  if (const auto& withheld = permit.withheld_headers(); !withheld.empty())
    request.remove_if([&](std::string_view name) { return http::folds_to_any(name, withheld); });
  for (const auto& [header, value] : permit.headers()) request.add(header, value);
  if (shared.asserter) {
    const std::string& header = shared.asserter->header();
    request.remove_if(
        [&](std::string_view name) { return text::equal_ignoring_case(name, header); });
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
  if (rules.policy_headers.empty()) return;
  request.remove_if(
      [&](std::string_view name) { return http::folds_to_any(name, rules.policy_headers); });
}

void mark_response(http::Headers& response, const DecisionContext& context, const Report& report) {
  response.remove_if(http::is_reserved);
  if (!context.is_public()) response.add("Holdfast-Decision-Id", context.decision_id);
  if (!report.policy_response) return;
  for (const auto& [name, value] : report.policy_response->headers) response.add(name, value);
}

}  // namespace holdfast::decision
