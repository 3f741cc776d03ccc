#pragma once

#include <functional>
#include <string>
#include <string_view>
#include "formats/units.hpp"

namespace holdfast::support {

inline constexpr std::size_t longest_line = 4 * mebibyte;

/// Calls `visit` with each line of a file, or of stdin for `-`, that is not empty. Shows progress
/// on stderr if that is a terminal. A longer line than that is cut short. Throws
/// std::runtime_error.
void for_each_line(const std::string& file, const std::function<void(std::string_view)>& visit);

}  // namespace holdfast::support
