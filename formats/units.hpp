#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace holdfast {

using Duration = std::chrono::milliseconds;
using Instant = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

/// Saturates, because the clock cannot hold a date such as the year 9999.
inline WallTime from_unix_seconds(double seconds) {
  constexpr double year_2200 = 7'258'118'400;
  const std::chrono::duration<double> since_epoch(std::clamp(seconds, 0.0, year_2200));
  return WallTime(std::chrono::duration_cast<WallTime::duration>(since_epoch));
}

namespace formats {

/// Reads `800ms`, `1.5s`, `1h30m` or `7 days`. Throws BadValue.
Duration parse_duration(std::string_view written);

/// A number of seconds to the millisecond, such as `1.500`.
std::string in_seconds(Duration duration);

/// The two largest units, such as `1h30m` or `45s`.
std::string roughly(Duration duration);

/// Reads `512`, `32KiB` or `1.5 MB`. Throws BadValue.
std::size_t parse_size(std::string_view written);

}  // namespace formats
}  // namespace holdfast
