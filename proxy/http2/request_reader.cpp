#include "proxy/http2/request_reader.hpp"

#include "proxy/http/validation.hpp"

namespace holdfast::http2 {

RequestReader::RequestReader() {
  constexpr std::size_t usual_size = 384;
  head_.version = http::Version::http_2;
  head_.headers.reserve(usual_size);
}

void RequestReader::add_pseudo(std::string_view name, std::string_view value) {
  if (name == ":method") {
    head_.method = value;
  } else if (name == ":authority") {
    head_.authority = value;
    head_.host_fields = 1;
  } else if (name == ":scheme") {
    if (value != "http" && value != "https") problem = {400, "The scheme must be http or https."};
  } else if (name == ":path") {
    head_.target = value;
    if (!std::ranges::all_of(value, text::is_ascii))
      problem = {400, "The path has a byte beyond ASCII. Percent-encode it."};
  }
}

void RequestReader::add(std::string_view name, std::string_view value) {
  if (name.starts_with(':')) return add_pseudo(name, value);
  if (name == "host") {
    if (head_.host_fields > 0 && !text::equal_ignoring_case(head_.authority, value))
      problem = {400, "Host and :authority differ."};
    head_.authority = value;
    head_.host_fields = 1;
  } else if (name == "cookie") {
    text::append(cookies_, cookies_.empty() ? "" : "; ", value);
  } else if (name == "content-length") {
    content_length = text::to_number<std::uint64_t>(value);
  } else if (name == "expect") {
    expects_continue = text::equal_ignoring_case(value, "100-continue");
    if (!expects_continue && !value.empty()) problem = http::unmet_expectation;
  } else if (!is_of_the_hop(name)) {
    head_.headers.add(name, value);
  } else if (name == "te") {
    head_.accepts_trailers = true;
  }
}

http::RequestHead RequestReader::finish(bool ends_stream) {
  if (!cookies_.empty()) head_.headers.add("cookie", cookies_);
  head_.body = {content_length, !ends_stream && content_length != 0};
  // HTTP/1.1 has trailers only after a body of no declared length.
  if (head_.body.follows && head_.headers.count("trailer") > 0) head_.body.length.reset();
  return std::move(head_);
}

}  // namespace holdfast::http2
