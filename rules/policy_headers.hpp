#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "rules/pattern.hpp"

/// Headers that an allow sets for the upstream.
namespace holdfast::rules {

/// Gives the folded name. Throws BadValue for one that a policy must not set.
std::string parse_policy_header(const std::string& written);

/// Those of an allow's `headers` that are `listed`. Nothing if one of them cannot be sent.
std::optional<std::vector<Capture>> read_policy_headers(const json::Value& headers,
                                                        std::span<const std::string> listed);

}  // namespace holdfast::rules
