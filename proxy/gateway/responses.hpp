#pragma once

#include "proxy/decision/report.hpp"
#include "proxy/http/downstream.hpp"

namespace holdfast::gateway {

/// Holdfast's own response to a request that gets none from the upstream: problem details, or a
/// small page for a browser.
http::Response own_response(const decision::DecisionContext& context,
                            const decision::Report& report, const http::RequestHead& request,
                            const decision::Settings& settings);

/// The sentence in that response.
std::string_view detail_for_caller(const decision::DecisionContext& context,
                                   const decision::Report& report,
                                   const decision::Settings& settings);

/// The facts in it, by name.
using Members = std::vector<std::pair<std::string_view, std::string>>;
Members members_for_caller(const decision::DecisionContext& context,
                           const decision::Report& report);

/// How long to wait before trying again, after a 503.
Duration retry_delay(const decision::DecisionContext& context, const decision::Settings& settings);

}  // namespace holdfast::gateway
