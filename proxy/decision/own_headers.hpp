#pragma once

#include "proxy/decision/decision_context.hpp"
#include "proxy/decision/shared.hpp"
#include "proxy/http/headers.hpp"

/// The `Holdfast-*` headers and the assertion, on what passes through.
namespace holdfast::decision {

/// Tells the upstream who asked and what allowed it.
void add_authority(http::Headers& request, const rules::Permit& permit,
                   const DecisionContext& context, const Shared& shared);

/// Replaces any that the upstream sent with the decision's id.
void mark_response(http::Headers& response, const DecisionContext& context);

}  // namespace holdfast::decision
