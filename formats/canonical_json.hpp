#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace holdfast::json {

/// A text that two documents share exactly if they differ only in spacing, escapes and the order of
/// keys. It is for comparing, and is not JSON. Nothing if `text` is not JSON either.
std::optional<std::string> canonical(std::string_view text);

}  // namespace holdfast::json
