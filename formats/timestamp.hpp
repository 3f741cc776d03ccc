#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/units.hpp"

namespace holdfast::formats {

/// Appends an RFC 3339 time in UTC, to the millisecond.
void append_timestamp(std::string& out, WallTime time);

/// Reads what `append_timestamp` writes.
std::optional<WallTime> parse_timestamp(std::string_view written);

inline std::string timestamp(WallTime time) {
  std::string out;
  append_timestamp(out, time);
  return out;
}

}  // namespace holdfast::formats
