#include "proxy/http/message.hpp"

// Beast's header needs this one and does not include it.
#include <ostream>

#include <boost/beast/http/status.hpp>

#include "formats/text.hpp"

namespace holdfast::http {

bool is_safe(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

bool prefers_async(const RequestHead& request) {
  const std::string preferences = request.headers.joined("prefer");
  return std::ranges::any_of(text::list_items(preferences), [](std::string_view preference) {
    return text::equal_ignoring_case(text::trimmed(text::take_until(preference, ';')),
                                     "respond-async");
  });
}

std::string_view reason_phrase(int status) {
  namespace beast = boost::beast::http;
  return beast::obsolete_reason(beast::int_to_status(static_cast<unsigned>(status)));
}

Headers all_fields(const RequestHead& request) {
  Headers fields{{"Host", request.authority}};
  fields.add(request.headers);
  if (request.body.length) fields.add("Content-Length", std::to_string(*request.body.length));
  if (request.websocket) fields.add({{"Connection", "Upgrade"}, {"Upgrade", "websocket"}});
  return fields;
}

}  // namespace holdfast::http
