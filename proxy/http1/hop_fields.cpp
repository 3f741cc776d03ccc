#include "proxy/http1/hop_fields.hpp"

#include "formats/text.hpp"
#include "proxy/http/validation.hpp"

namespace holdfast::http1 {

using text::equal_ignoring_case;

bool HopFields::take(Name name, std::string_view value) {
  switch (name) {
    case Name::content_length: read_length(value); break;
    case Name::connection: read_connection(value); break;
    case Name::expect: read_expectation(value); break;
    case Name::transfer_encoding:
      if (std::exchange(chunked_, true) || !equal_ignoring_case(value, "chunked"))
        problem = {400, "The only Transfer-Encoding accepted is a single 'chunked'."};
      break;
    case Name::upgrade:
      for (const std::string_view protocol : text::list_items(value))
        offers_websocket_ = offers_websocket_ || equal_ignoring_case(protocol, "websocket");
      break;
    case Name::host:
    case Name::keep_alive:
    case Name::proxy_connection:
    case Name::proxy_authenticate:
    case Name::proxy_authorization: break;
    case Name::te:
      accepts_trailers = text::lowered(value).find("trailers") != std::string::npos;
      break;
    case Name::trailer: announces_trailers_ = true; return false;
    default: return false;
  }
  return true;
}

void HopFields::finish(http::Headers& headers) {
  if (chunked_ && (content_length || is_http_1_0))
    problem = {400, "Transfer-Encoding cannot be used with Content-Length or with HTTP/1.0."};
  if (announces_trailers_ && !chunked_) headers.remove("trailer");
  if (named_by_connection_.empty()) return;
  std::ranges::sort(named_by_connection_);
  headers.remove_if([&](std::string_view name) {
    return std::ranges::binary_search(named_by_connection_, text::lowered(name));
  });
}

void HopFields::read_length(std::string_view value) {
  const auto length = text::to_number<std::uint64_t>(value);
  // A server may repeat itself. Beast has already refused a repeat that differs.
  if (!length || (of_request_ && content_length)) problem = unclear_length;
  content_length = length;
}

void HopFields::read_connection(std::string_view options) {
  while (!options.empty()) {
    const std::string_view option = text::trimmed(text::take_until(options, ','));
    if (equal_ignoring_case(option, "keep-alive")) {
      keeps_alive_ = true;
    } else if (equal_ignoring_case(option, "close")) {
      closes_ = true;
    } else if (equal_ignoring_case(option, "upgrade")) {
      upgrades_ = true;
    } else if (!option.empty()) {
      named_by_connection_.push_back(text::lowered(option));
    }
  }
}

void HopFields::read_expectation(std::string_view value) {
  if (!of_request_ || value.empty()) return;
  if (equal_ignoring_case(value, "100-continue")) {
    expects_continue = !is_http_1_0;
  } else {
    problem = http::unmet_expectation;
  }
}

}  // namespace holdfast::http1
