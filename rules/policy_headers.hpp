#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "rules/pattern.hpp"

/// Headers that a policy sets.
namespace holdfast::rules {

/// Whether it says where a message goes or how it is framed, or is Holdfast's own.
bool belongs_to_the_proxy(std::string_view header);

/// Whether a policy may set it for the upstream, or keep it from the upstream.
bool may_change_in_request(std::string_view header);

/// Gives the folded name. Throws BadValue for one that a policy must not set.
std::string parse_policy_header(const std::string& written);

/// Those of an allow's `headers` that are `listed`. Nothing if one of them cannot be sent.
std::optional<std::vector<Capture>> read_policy_headers(const json::Value& headers,
                                                        std::span<const std::string> listed);

/// All in an object, or in a list of objects. Nothing if one of them cannot be sent.
std::optional<std::vector<Capture>> read_all_headers(const json::Value& headers);

}  // namespace holdfast::rules
