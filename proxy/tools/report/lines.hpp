#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace holdfast::report {

/// Calls `visit` with each line of a file, or of stdin for `-`, and shows progress on stderr if
/// that is a terminal. A line too long to be a record is cut short. Throws std::runtime_error.
void for_each_line(const std::string& file, const std::function<void(std::string_view)>& visit);

}  // namespace holdfast::report
