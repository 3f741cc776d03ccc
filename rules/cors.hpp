#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace holdfast::rules {

/// The origins whose pages may read Holdfast's own responses.
struct Cors {
  /// Whether it is listed by name. Only then are its pages trusted with a caller's cookie.
  [[nodiscard]] bool names(std::string_view origin) const;
  [[nodiscard]] bool admits(std::string_view origin) const { return names(origin) || names("*"); }

  /// As a browser writes them, or `*`.
  std::vector<std::string> origins;
  bool credentials = false;
};

/// Reads `*`, or an origin as people write it. Throws BadValue.
std::string parse_origin(const std::string& written);

}  // namespace holdfast::rules
