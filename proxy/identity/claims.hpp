#pragma once

#include "proxy/identity/identified.hpp"
#include "proxy/identity/settings.hpp"

namespace holdfast::identity {

/// Checks the audience and what is required, and gives a subject its id and tenant.
std::variant<rules::Subject, rules::Rejection> read_subject(const json::Value& claims,
                                                            const ClaimSettings& settings);

/// A claim's value for an error message: its JSON, cut short.
std::string quoted(const json::Value& claim);

}  // namespace holdfast::identity
