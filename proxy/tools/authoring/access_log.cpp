#include "proxy/tools/authoring/access_log.hpp"

#include "formats/text.hpp"

namespace holdfast::authoring {
namespace {

constexpr auto npos = std::string_view::npos;

std::optional<LoggedRequest> read_request(std::string_view line) {
  const std::string_view method = line.substr(0, line.find_first_of(" \t"));
  std::string_view target = text::trimmed(line.substr(method.size()));
  if (const std::size_t version = target.rfind(" HTTP/"); version != npos)
    target = text::trimmed(target.substr(0, version));
  const bool is_target = target.starts_with('/') || target == "*" || method == "CONNECT" ||
                         target.starts_with("http://") || target.starts_with("https://");
  if (!text::is_token(method) || !text::is_letter(method.front()) || !is_target)
    return std::nullopt;
  return LoggedRequest{std::string(method), std::string(target)};
}

/// Removes and returns what precedes the closing quote. nginx writes an awkward byte as `\xHH`, and
/// Apache also writes `\"` and `\\`.
std::string take_quoted(std::string_view& rest) {
  std::string content;
  for (;;) {
    const std::size_t special = std::min(rest.size(), rest.find_first_of("\"\\"));
    content += rest.substr(0, special);
    rest.remove_prefix(special);
    if (!rest.starts_with('\\')) break;
    std::size_t size = 1;
    unsigned char byte = '\\';
    if (rest.size() >= 4 && rest[1] == 'x' && text::is_hex(rest[2]) && text::is_hex(rest[3])) {
      std::from_chars(&rest[2], &rest[2] + 2, byte, 16);
      size = 4;
    } else if (rest.size() >= 2 && (rest[1] == '"' || rest[1] == '\\')) {
      byte = static_cast<unsigned char>(rest[1]);
      size = 2;
    }
    content += static_cast<char>(byte);
    rest.remove_prefix(size);
  }
  text::take_until(rest, '"');
  return content;
}

}  // namespace

std::optional<LoggedRequest> read_log_line(std::string_view line) {
  if (std::optional<LoggedRequest> typed = read_request(line)) {
    typed->method = text::uppered(typed->method);
    return typed;
  }
  // What follows the time. A later field, such as the user agent, is the caller's own text.
  const std::size_t after_time = line.find("] \"");
  line.remove_prefix(after_time == npos ? 0 : after_time);
  text::take_until(line, '"');
  return read_request(take_quoted(line));
}

}  // namespace holdfast::authoring
