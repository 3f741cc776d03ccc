#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace holdfast::text {

/// The option that `written` is most likely a slip for, if any is close.
std::optional<std::string_view> closest(std::string_view written,
                                        std::span<const std::string_view> options);

/// "did you mean 'x'?", or the list of options when none is close.
std::string suggestion(std::string_view written, std::span<const std::string_view> options);

}  // namespace holdfast::text
