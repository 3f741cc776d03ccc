#pragma once

#include <string>
#include <string_view>

namespace holdfast::text {

/// Equal for two UTF-8 texts if Go, .NET or Java would take them for equal when ignoring case. Each
/// character folds to one character, so the Kelvin sign equals `k`, and a sharp s is not `ss`.
std::string case_folded(std::string_view text);

}  // namespace holdfast::text
