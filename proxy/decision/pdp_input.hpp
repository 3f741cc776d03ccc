#pragma once

#include <optional>

#include "proxy/http/headers.hpp"
#include "rules/request.hpp"
#include "rules/result.hpp"

/// Puts into a request what the PDP is shown of it. Each call refuses what cannot be put into a
/// valid question, so that a caller can never turn a bad request into an outage.
namespace holdfast::decision {

inline constexpr std::ptrdiff_t most_form_fields = 10'000;

/// Each takes far more memory parsed than sent.
inline bool has_too_many_fields(std::string_view form) {
  return std::ranges::count(form, '&') >= most_form_fields;
}

std::optional<rules::Rejection> show_query(rules::Request& request, bool takes_latin1);

/// `fields` are those of the outgoing head, so that the PDP sees what the upstream will.
std::optional<rules::Rejection> show_headers(const http::Headers& fields, rules::Request& request);

/// Needs only the head, so it can refuse a body before that is read.
std::optional<rules::Rejection> check_body_type(std::string_view content_type, bool is_compressed,
                                                const rules::Request& request);

std::optional<rules::Rejection> show_body(std::string_view body, rules::Request& request);

}  // namespace holdfast::decision
