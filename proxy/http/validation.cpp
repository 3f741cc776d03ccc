#include "proxy/http/validation.hpp"

#include "formats/endpoint.hpp"
#include "formats/text.hpp"

namespace holdfast::http {

std::optional<ProtocolError> validate(const RequestHead& request) {
  const auto bad = [](std::string_view detail) { return ProtocolError{400, detail}; };
  if (std::ranges::any_of(request.method, [](char c) { return text::upper(c) != c; }))
    return bad("The method must be in upper case.");
  if (request.method == "CONNECT") return bad("CONNECT is not supported.");
  if (request.host_fields > 1 || (request.host_fields == 0 && request.version != Version::http_1_0))
    return bad("The request must have exactly one Host header.");
  if (request.headers.count("authorization") > 1) return bad("The request repeats Authorization.");
  if (request.headers.count("content-type") > 1) return bad("The request repeats Content-Type.");
  if (!request.authority.empty() && !formats::parse_host_port(request.authority))
    return invalid_host;
  return std::nullopt;
}

}  // namespace holdfast::http
