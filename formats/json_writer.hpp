#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <utility>

#include "formats/json.hpp"
#include "formats/timestamp.hpp"

namespace holdfast::json {

/// Writes compact JSON. Each request writes two documents, which RapidJSON's writer would copy a
/// byte at a time. Every string given to it must be valid UTF-8.
class Writer {
 public:
  /// A member's name. One that is written in the source is known to need no escaping.
  struct Name {
    consteval Name(const char* literal) : text(literal), is_plain(true) {
      if (text.find_first_of("\"\\\n") != std::string_view::npos) throw "this name needs escaping";
    }
    Name(std::string_view any) : text(any) {}
    Name(const std::string& any) : text(any) {}

    std::string_view text;
    bool is_plain = false;
  };

  Writer& begin_object() { return open('{'); }
  Writer& end_object() { return close('}'); }
  Writer& begin_array() { return open('['); }
  Writer& end_array() { return close(']'); }

  [[gnu::always_inline]] Writer& key(Name name) {
    if (name.is_plain) {
      *put_quoted(name.text, 1) = ':';
    } else {
      string(name.text).close(':');
    }
    needs_comma_ = false;
    return *this;
  }
  Writer& string(std::string_view text);
  Writer& number(std::int64_t number);
  Writer& boolean(bool flag);
  Writer& value(const Value& value);

  /// Copies in a text that is already known to be valid JSON.
  Writer& raw(std::string_view json);

  [[gnu::always_inline]] Writer& member(Name name, std::string_view text) {
    return key(name).string(text);
  }
  Writer& member_if_any(Name name, std::string_view text) {
    return text.empty() ? *this : member(name, text);
  }
  Writer& member_or_null(Name name, std::string_view text) {
    return text.empty() ? key(name).raw("null") : member(name, text);
  }

  Writer& member_or_null(Name name, std::optional<WallTime> time) {
    return member_or_null(name, time ? formats::timestamp(*time) : "");
  }

  [[nodiscard]] std::string_view view() const { return {buffer_.data(), size_}; }
  [[nodiscard]] std::string str() const { return std::string(view()); }

 private:
  static constexpr std::size_t usual_size = 1000;

  /// Places the separator, and returns where the next `size` bytes go.
  [[gnu::always_inline]] char* next_value(std::size_t size) {
    if (size_ + size >= buffer_.size()) [[unlikely]]
      grow(size);
    char* out = buffer_.data() + size_;
    *out = ',';
    const std::size_t comma = std::exchange(needs_comma_, true) ? 1 : 0;
    size_ += comma + size;
    return out + comma;
  }

  /// Returns where `extra` more bytes go. Inlined, so that a literal name is copied in a move or
  /// two.
  [[gnu::always_inline]] char* put_quoted(std::string_view plain, std::size_t extra) {
    char* out = next_value(plain.size() + 2 + extra);
    out[0] = out[plain.size() + 1] = '"';
    std::char_traits<char>::copy(out + 1, plain.data(), plain.size());
    return out + plain.size() + 2;
  }

  void grow(std::size_t more);
  Writer& open(char bracket);
  Writer& close(char bracket);

  /// Only the first `size_` bytes are written.
  std::string buffer_ = std::string(usual_size, '\0');
  std::size_t size_ = 0;
  bool needs_comma_ = false;
};

}  // namespace holdfast::json
