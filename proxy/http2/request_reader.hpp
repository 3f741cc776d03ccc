#pragma once

#include <optional>

#include "proxy/http2/fields.hpp"

namespace holdfast::http2 {

/// Makes a request's head of its fields. It refuses what nghttp2 accepts although HTTP/1.1 could
/// not say it, or could be made to say something else.
class RequestReader {
 public:
  RequestReader();

  void add(std::string_view name, std::string_view value);
  /// Call after the last field.
  http::RequestHead finish(bool ends_stream);

  std::optional<http::ProtocolError> problem;
  std::optional<std::uint64_t> content_length;
  bool expects_continue = false;

 private:
  void add_pseudo(std::string_view name, std::string_view value);

  http::RequestHead head_;
  std::string cookies_;
};

}  // namespace holdfast::http2
