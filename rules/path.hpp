#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rules/result.hpp"

namespace holdfast::rules {

enum class EncodedSlashes : std::uint8_t { refuse, keep };

/// A request's target, in the one spelling that the route, the PDP and the upstream all see.
struct Target {
  [[nodiscard]] bool is_for_the_proxy() const {
    return !segments.empty() && segments.front() == ".holdfast";
  }

  std::string path;
  /// The path's segments, decoded once.
  std::vector<std::string> segments;
  /// As it came, with its `?`; empty if there was none.
  std::string query;
};

/// Refuses whatever servers read in different ways.
std::variant<Target, Rejection> canonical_target(std::string_view target, EncodedSlashes slashes);

}  // namespace holdfast::rules
