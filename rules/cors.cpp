#include "rules/cors.hpp"

#include "formats/endpoint.hpp"
#include "formats/text.hpp"

namespace holdfast::rules {

bool Cors::names(std::string_view origin) const {
  return std::ranges::find(origins, origin) != origins.end();
}

std::string parse_origin(const std::string& written) {
  if (written == "*") return written;
  std::string origin = text::lowered(written);
  if (origin.ends_with('/')) origin.pop_back();
  const std::size_t scheme_end = origin.find("://");
  if (scheme_end == std::string::npos || !text::is_word(origin.substr(0, scheme_end), "+-.") ||
      !formats::parse_host_port(origin.substr(scheme_end + 3))) {
    throw formats::BadValue(
        "an origin is a scheme and an ASCII host, with no path or wildcard, like "
        "https://app.example");
  }
  // A browser leaves out the default port. Apps in a web view have schemes of their own.
  const bool is_web = origin.starts_with("http:") || origin.starts_with("https:");
  return is_web ? formats::parse_url(origin).origin() : origin;
}

}  // namespace holdfast::rules
