#pragma once

#include <optional>

#include "proxy/gateway/headers.hpp"
#include "proxy/http/head.hpp"
#include "rules/request.hpp"
#include "rules/result.hpp"

/// Puts into a request what the PDP is shown of it. Each call refuses what cannot be put into a
/// valid question, so that a caller can never turn a bad request into an outage.
namespace holdfast::gateway {

std::optional<rules::Rejection> show_query(rules::Request& request);

std::optional<rules::Rejection> show_headers(const http::Head& head, const HeaderPolicy& policy,
                                             bool peer_is_trusted, rules::Request& request);

/// Needs only the head, so it can refuse a body before that is read.
std::optional<rules::Rejection> check_body_type(const http::Head& head,
                                                const rules::Request& request);

std::optional<rules::Rejection> show_body(std::string_view body, rules::Request& request);

}  // namespace holdfast::gateway
