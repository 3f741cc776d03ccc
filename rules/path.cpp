#include "rules/path.hpp"

#include <optional>

#include "formats/percent.hpp"
#include "formats/text.hpp"
#include "rules/method_override.hpp"

namespace holdfast::rules {
namespace {

using Objection = std::optional<std::string_view>;

bool is_dots(std::string_view segment) {
  return segment == "." || segment == "..";
}

Objection check_meaning(std::string_view decoded) {
  if (!text::is_utf8(decoded)) return "The path is not valid UTF-8.";
  if (text::has_control(decoded)) return "The path has a control character.";
  if (decoded.find('/') == std::string_view::npos) return std::nullopt;
  // An upstream that decodes before it resolves dots would leave the authorized route.
  while (!decoded.empty()) {
    if (is_dots(text::take_until(decoded, '/'))) return "The path hides a dot segment behind %2F.";
  }
  return std::nullopt;
}

/// Appends one segment's canonical spelling to `path`, and its meaning to `decoded`.
Objection read_segment(std::string_view raw, EncodedSlashes slashes, std::string& path,
                       std::string& decoded) {
  if (percent::unreserved.spells(raw)) {
    path += raw;
    decoded = raw;
    return std::nullopt;
  }
  while (!raw.empty()) {
    const std::optional<char> escaped = percent::leading_escape(raw);
    const char byte = escaped.value_or(raw.front());
    if (!escaped && byte == '%') return "The path has a '%' without two hexadecimal digits.";
    if (!escaped && byte == ';') return "The path has a ';'. Send it as %3B.";
    if (byte == '\\') return "The path has a backslash.";
    if (byte == '/') {
      if (slashes == EncodedSlashes::refuse) {
        return "The path has an encoded slash (%2F), and the rules set encoded_slashes: refuse.";
      }
      path += raw.substr(0, 3);
    } else if (percent::unreserved.holds(byte) || (!escaped && text::is_ascii(byte))) {
      path += byte;
    } else {
      percent::append_escape(path, byte);
    }
    decoded += byte;
    raw.remove_prefix(escaped ? 3 : 1);
  }
  return check_meaning(decoded);
}

Objection read_path(std::string_view raw, EncodedSlashes slashes, Target& target) {
  constexpr std::size_t usual_segments = 6;
  std::string& path = target.path;
  path.reserve(raw.size());
  target.segments.reserve(usual_segments);
  bool trailing_slash = raw.ends_with('/');
  while (!raw.empty()) {
    const std::string_view segment = text::take_until(raw, '/');
    if (segment.empty()) continue;
    path += '/';
    std::string decoded;
    if (const Objection objection = read_segment(segment, slashes, path, decoded)) return objection;
    if (!is_dots(decoded)) {
      target.segments.push_back(std::move(decoded));
      continue;
    }
    path.resize(path.rfind('/'));
    trailing_slash = trailing_slash || raw.empty();
    if (decoded == "..") {
      if (target.segments.empty()) return "The path climbs above the root.";
      target.segments.pop_back();
      path.resize(path.rfind('/'));
    }
  }
  if (trailing_slash) path += '/';
  return std::nullopt;
}

Objection read_target(std::string_view raw, EncodedSlashes slashes, Target& target) {
  if (!raw.starts_with('/')) return "The request target must be a path that starts with '/'.";
  for (const char c : raw) {
    if (c == '#') return "The request target has a '#'. Send it as %23.";
    if (c == ' ' || text::is_control(c)) return "The request target has a control character.";
  }
  const std::string_view path = raw.substr(0, raw.find('?'));
  target.query = raw.substr(path.size());
  if (!target.query.empty() && query_overrides_method(raw.substr(path.size() + 1))) {
    return "The query has a _method parameter, which some servers take for the method.";
  }
  return read_path(path, slashes, target);
}

}  // namespace

[[gnu::flatten]] std::variant<Target, Rejection> canonical_target(std::string_view target,
                                                                  EncodedSlashes slashes) {
  Target canonical;
  if (const Objection objection = read_target(target, slashes, canonical)) {
    return Rejection{400, std::string(*objection)};
  }
  return canonical;
}

}  // namespace holdfast::rules
