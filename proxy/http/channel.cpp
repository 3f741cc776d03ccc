#include "proxy/http/channel.hpp"

#include "formats/header_names.hpp"

namespace holdfast::http {
namespace {

/// Some recipients merge trailers into the head, where these would frame, route, authenticate or
/// reinterpret the message (RFC 9110, section 6.5.1).
constexpr auto only_in_a_head = std::to_array<std::string_view>(
    {"host", "content-length", "transfer-encoding", "connection", "proxy-connection", "keep-alive",
     "te", "trailer", "upgrade", "expect", "content-type", "content-encoding", "authorization",
     "proxy-authorization", "proxy-authenticate", "www-authenticate", "cookie", "set-cookie",
     "location"});

}  // namespace

Headers Channel::trailers() const {
  Headers passing = received_trailers();
  passing.remove_if([&](std::string_view name) {
    return is_reserved(name) || folds_to_any(name, only_in_a_head) ||
           (is_unwanted_trailer_ && is_unwanted_trailer_(name));
  });
  return passing;
}

const Headers& Channel::received_trailers() const {
  static const Headers none;
  return none;
}

}  // namespace holdfast::http
