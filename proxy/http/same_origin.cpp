#include "proxy/http/same_origin.hpp"

#include "formats/text.hpp"

namespace holdfast::http {

bool is_from_another_origin(const Downstream& caller, bool peer_is_trusted) {
  const Headers& headers = caller.head().headers;
  // Browsers send this only to a secure origin, and not with every WebSocket.
  if (const std::string_view site = headers["sec-fetch-site"]; !site.empty())
    return site != "same-origin" && site != "none";
  const std::string_view sign = headers.count("origin") > 0 ? "origin" : "referer";
  if (headers.count(sign) == 0) return false;
  std::string_view page = headers[sign];
  const std::string_view scheme = text::take_until(page, ':');
  if (!page.starts_with("//")) return true;
  page.remove_prefix(2);

  const auto said_by_proxy = [&](std::string_view name) {
    std::string_view values = peer_is_trusted ? headers[name] : "";
    return text::trimmed(text::take_until(values, ','));
  };
  const std::string_view protocol = said_by_proxy("x-forwarded-proto");
  const bool is_secure = protocol.empty() ? caller.peer().uses_tls : protocol == "https";
  const std::string_view host = said_by_proxy("x-forwarded-host");
  return (is_secure && scheme == "http") ||
         !text::equal_ignoring_case(text::take_until(page, '/'),
                                    host.empty() ? caller.head().authority : host);
}

}  // namespace holdfast::http
