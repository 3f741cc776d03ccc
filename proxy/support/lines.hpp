#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace holdfast::support {

/// Calls `visit` with each line of a file, or of stdin for `-`, that is not empty. Shows progress
/// on stderr if that is a terminal. A line over 4 MiB is cut short. Throws std::runtime_error.
void for_each_line(const std::string& file, const std::function<void(std::string_view)>& visit);

}  // namespace holdfast::support
