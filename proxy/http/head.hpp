#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text.hpp"

namespace holdfast::http {

struct Field {
  std::string_view name;
  std::string_view value;
};

/// The start line and header fields of a request or a response. Its views point into `bytes`.
struct Head {
  Head() = default;
  Head(Head&&) = default;
  Head& operator=(Head&&) = default;
  Head(const Head&) = delete;
  Head& operator=(const Head&) = delete;
  ~Head() = default;

  /// The first value of the field called `name`, or an empty one.
  [[nodiscard]] std::string_view operator[](std::string_view name) const;
  [[nodiscard]] std::size_t count(std::string_view name) const;

  [[nodiscard]] bool has_body() const { return chunked || content_length.value_or(0) > 0; }

  std::vector<char> bytes;

  std::string_view method;
  /// The path and query, also when the request named a whole URL.
  std::string target;
  std::string_view host;

  int status = 0;
  std::string_view reason;

  /// End-to-end fields only. What describes this one hop has become the members below, and is
  /// written anew for the next.
  std::vector<Field> fields;

  std::optional<std::uint64_t> content_length;
  bool chunked = false;
  bool http_1_0 = false;
  bool keep_alive = false;
  bool expects_continue = false;
  bool websocket = false;
};

/// Whether the method only reads, so that sending it twice does no harm.
bool is_safe(std::string_view method);

inline void append_field(std::string& out, std::string_view name, std::string_view value) {
  text::append(out, name, ": ", value, "\r\n");
}

/// Appends a `Date` field for the present second.
void append_date(std::string& out);

std::string_view reason_phrase(int status);

}  // namespace holdfast::http
