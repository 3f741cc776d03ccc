#pragma once

#include "proxy/decision/report.hpp"
#include "proxy/http/downstream.hpp"

namespace holdfast::gateway {

/// Holdfast's own response to a request that gets none from the upstream: problem details, or a
/// small page for a browser.
http::Response own_response(const decision::DecisionContext& context,
                            const decision::Report& report, const http::RequestHead& request,
                            const decision::Settings& settings);

}  // namespace holdfast::gateway
