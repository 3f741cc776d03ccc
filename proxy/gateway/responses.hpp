#pragma once

#include "proxy/gateway/report.hpp"
#include "proxy/http/exchange.hpp"

namespace holdfast::gateway {

/// Holdfast's own response to a request that gets none from the upstream: problem details, or a
/// small page for a browser.
http::Response own_response(const Inquiry& inquiry, const Report& report, const http::Head& request,
                            const Settings& settings);

}  // namespace holdfast::gateway
