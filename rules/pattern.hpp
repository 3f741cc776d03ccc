#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::rules {

struct Capture {
  std::string name;
  std::string value;

  bool operator==(const Capture&) const = default;
};

/// A parameter's value is never empty.
inline bool has_value_before(std::string_view segment, std::string_view suffix) {
  return segment.size() > suffix.size() && segment.ends_with(suffix);
}

/// `[METHOD] /path`, where `{name}` is one segment and a final `{name...}` is the rest.
struct Pattern {
  struct Segment {
    /// In the order of precedence.
    enum class Kind : std::uint8_t { literal, parameter, rest };

    /// Whether it matches one decoded segment.
    [[nodiscard]] bool matches(std::string_view segment) const {
      return kind == Kind::literal ? segment == literal : has_value_before(segment, literal);
    }

    Kind kind = Kind::literal;
    std::string name;
    /// A literal's whole text, or what must follow a parameter. Decoded.
    std::string literal;
  };

  /// Empty for any method.
  std::string method;
  /// As written.
  std::string path;
  std::vector<Segment> segments;

  [[nodiscard]] bool captures(std::string_view name) const;

  /// The parameters' values in a path that this pattern matches.
  [[nodiscard]] std::vector<Capture> capture(const std::vector<std::string>& matched) const;
};

/// Throws BadValue.
Pattern parse_pattern(std::string_view written);

}  // namespace holdfast::rules
