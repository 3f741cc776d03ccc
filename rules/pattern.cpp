#include "rules/pattern.hpp"

#include <fmt/core.h>

#include <array>

#include "formats/percent.hpp"
#include "formats/problems.hpp"
#include "formats/spelling.hpp"
#include "formats/text.hpp"

namespace holdfast::rules {
namespace {

using formats::BadValue;
using Kind = Pattern::Segment::Kind;

constexpr std::size_t max_segments = 64;

/// A slip in a method would leave its route unmatched without a word, so only these are known.
constexpr auto known_methods = std::to_array<std::string_view>(
    {"GET",    "HEAD",     "POST",       "PUT",   "PATCH", "DELETE", "OPTIONS", "TRACE",
     "QUERY",  "PROPFIND", "PROPPATCH",  "MKCOL", "COPY",  "MOVE",   "LOCK",    "UNLOCK",
     "REPORT", "SEARCH",   "MKCALENDAR", "ACL",   "LINK",  "UNLINK", "PURGE"});

std::string parse_method(std::string_view written) {
  std::string method = text::uppered(written);
  if (method.empty() || std::ranges::count(known_methods, method) != 0) return method;
  if (!std::ranges::all_of(written, text::is_letter)) {
    throw BadValue("a pattern is one method, a plain space and a path, like 'GET /reports/{id}'");
  }
  throw BadValue(
      fmt::format("unknown method '{}'; {}", written, text::suggestion(method, known_methods)));
}

/// U+0300 to U+036F. Some editors save `é` as `e` and one of these; callers almost never do.
bool starts_with_combining_accent(std::string_view text) {
  return text.starts_with('\xcc') ||
         (text.size() >= 2 && text[0] == '\xcd' && static_cast<unsigned char>(text[1]) < 0xb0);
}

std::string parse_literal(std::string_view written) {
  std::string literal;
  while (!written.empty()) {
    const char c = written.front();
    if (c == '{' || c == '}') {
      throw BadValue("a parameter starts its segment and is the only one in it, like {id}.csv");
    }
    if (c == '?' || c == '#')
      throw BadValue("only the method and path choose a route; drop the query");
    if (c == '*')
      throw BadValue("'*' is no wildcard; write {name} or {name...}, or %2A for a star");
    if (c == ' ' || c == ';' || written.starts_with("\u00a0")) {
      throw BadValue("a path cannot hold a space or ';'; use a list for several patterns, or %20");
    }
    if (starts_with_combining_accent(written)) {
      throw BadValue(
          "an accent is saved apart from its letter, which callers rarely send; type it as one "
          "character, or percent-encode it");
    }
    const std::optional<char> escaped = percent::leading_escape(written);
    if (c == '%' && !escaped) throw BadValue("'%' starts an escape; write %25 for a percent sign");
    literal += escaped.value_or(c);
    written.remove_prefix(escaped ? 3 : 1);
  }
  if (!text::is_utf8(literal) || text::has_control(literal) ||
      literal.find('\\') != std::string::npos) {
    throw BadValue("no request can match a control character, a backslash or invalid UTF-8");
  }
  return literal;
}

Pattern::Segment parse_segment(std::string_view written) {
  if (written.starts_with(':')) {
    throw BadValue(
        fmt::format("write a parameter as {{{}}}, or a colon as %3A", written.substr(1)));
  }
  if (!written.starts_with('{')) {
    std::string literal = parse_literal(written);
    if (literal == "." || literal == "..") throw BadValue("no request can match '.' or '..'");
    return {Kind::literal, {}, std::move(literal)};
  }
  if (written.find('}') == std::string_view::npos) throw BadValue("a '{' is not closed");
  std::string_view name = text::trimmed(text::take_until(written, '}').substr(1));
  const bool rest = name.ends_with("...");
  if (rest) name.remove_suffix(3);
  if (!text::is_word(name, "_-")) {
    throw BadValue("name a parameter with ASCII letters, digits, '_' and '-', like {report_id}");
  }
  return {rest ? Kind::rest : Kind::parameter, std::string(name), parse_literal(written)};
}

}  // namespace

Pattern parse_pattern(std::string_view written) {
  const std::size_t slash = written.find('/');
  if (slash == std::string_view::npos) {
    throw BadValue("a pattern needs a path that starts with '/', like 'GET /reports/{id}'");
  }
  Pattern pattern;
  pattern.method = parse_method(text::trimmed(written.substr(0, slash)));
  pattern.path = written.substr(slash);
  for (std::string_view rest = pattern.path; !rest.empty();) {
    const std::string_view part = text::take_until(rest, '/');
    if (part.empty()) continue;
    if (!pattern.segments.empty() && pattern.segments.back().kind == Kind::rest) {
      throw BadValue("{name...} takes the rest of the path, so it must come last");
    }
    if (pattern.segments.size() == max_segments) {
      throw BadValue(fmt::format("a pattern may have {} segments at most", max_segments));
    }
    Pattern::Segment segment = parse_segment(part);
    if (pattern.captures(segment.name)) {
      throw BadValue(fmt::format("{{{}}} appears twice; rename one", segment.name));
    }
    pattern.segments.push_back(std::move(segment));
  }
  return pattern;
}

bool Pattern::captures(std::string_view name) const {
  return !name.empty() && std::ranges::count(segments, name, &Segment::name) != 0;
}

std::vector<Capture> Pattern::capture(const std::vector<std::string>& matched) const {
  std::vector<Capture> captures;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const Segment& segment = segments[i];
    if (segment.kind == Kind::literal) continue;
    std::string value;
    const std::size_t end = segment.kind == Kind::rest ? matched.size() : i + 1;
    for (std::size_t j = i; j < end; ++j) text::append(value, j == i ? "" : "/", matched[j]);
    value.resize(value.size() - segment.literal.size());
    captures.push_back({segment.name, std::move(value)});
  }
  return captures;
}

}  // namespace holdfast::rules
