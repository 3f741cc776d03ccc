#include "proxy/decision/own_headers.hpp"

#include "formats/header_names.hpp"

namespace holdfast::decision {
namespace {

void remove_listed(http::Headers& headers, const std::vector<std::string>& folded_names) {
  if (folded_names.empty()) return;
  headers.remove_if([&](std::string_view name) { return http::folds_to_any(name, folded_names); });
}

}  // namespace

void add_authority(http::Headers& request, const rules::Permit& permit,
                   const DecisionContext& context, const Shared& shared) {
  if (context.rules().asks_as_envoy()) remove_listed(request, context.rules().policy_headers);
  if (permit.authority() == rules::Authority::public_route) return;
  const std::string_view authority = name(permit.authority());
  remove_listed(request, permit.withheld_headers());
  for (const auto& [header, value] : permit.headers()) request.add(header, value);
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
