#pragma once

#include "proxy/decision/report.hpp"
#include "proxy/decision/shared.hpp"
#include "proxy/http/headers.hpp"

/// The `Holdfast-*` headers and the assertion, on what passes through.
namespace holdfast::decision {

/// Tells the upstream who asked, what allowed it, and what the policy added.
void add_authority(http::RequestHead& head, const rules::Permit& permit,
                   const DecisionContext& context, const Shared& shared);

/// Only an allow may set those, so no request brings its own. A policy for Envoy expects to read
/// the caller's, so `add_authority` removes them then.
void remove_policy_headers(http::Headers& request, const rules::Rules& rules);

/// Replaces any that the upstream sent with the decision's id, and adds the policy's headers.
void mark_response(http::Headers& response, const DecisionContext& context, const Report& report);

}  // namespace holdfast::decision
