#pragma once

#include <optional>

#include "proxy/http/headers.hpp"
#include "rules/request.hpp"
#include "rules/result.hpp"

/// Puts into a request what the PDP is shown of it. Each call refuses what cannot be put into a
/// valid question, so that a caller can never turn a bad request into an outage.
namespace holdfast::decision {

std::optional<rules::Rejection> show_query(rules::Request& request, bool takes_latin1);
/// The same for a request that has already run, which is asked about whatever it was like.
std::optional<rules::Rejection> read_query(rules::Request& request, bool takes_latin1);

/// `fields` are those of the outgoing head, so that the PDP sees what the upstream will.
std::optional<rules::Rejection> show_headers(const http::Headers& fields, rules::Request& request);

}  // namespace holdfast::decision
