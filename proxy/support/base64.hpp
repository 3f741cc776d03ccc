#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace holdfast::support {

std::string to_base64(std::string_view bytes);

/// With no padding.
std::string to_base64url(std::string_view bytes);
/// Nothing unless `text` is padded base64.
std::optional<std::string> from_base64(std::string_view text);
/// Nothing unless `to_base64url` would write `text`, so that no two texts give the same bytes.
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace holdfast::support
