#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text.hpp"

/// Percent-encoding, as paths, queries and HTML forms use it.
namespace holdfast::percent {

inline constexpr text::Alphabet unreserved("-._~");

/// The byte that the `%XX` at the start of `text` stands for.
std::optional<char> leading_escape(std::string_view text);

void append_escape(std::string& out, char byte);

/// `text` with each byte escaped for which `is_plain` is false.
std::string escaped_unless(std::string_view text, auto is_plain) {
  std::string out;
  for (const char c : text) is_plain(c) ? out.push_back(c) : append_escape(out, c);
  return out;
}

/// `text` with every byte but the unreserved ones escaped.
std::string encoded(std::string_view text);

/// `text` with only the bytes beyond ASCII escaped.
std::string as_ascii(std::string_view text);

/// Decodes once. Nothing if a `%` starts no escape.
std::optional<std::string> decoded(std::string_view text);

/// Decodes a form's name or value as browsers do: `+` is a space and a stray `%` is itself.
std::string form_decoded(std::string_view text);

struct FormField {
  std::string name;
  std::string value;
};

/// The decoded fields of a query or form, sorted by name. Equal names keep their order.
std::vector<FormField> form_fields(std::string_view form);

bool all_utf8(const std::vector<FormField>& fields);

/// `form` as it is, but for the fields whose decoded name is `name`.
std::string without_field(std::string_view form, std::string_view name);

}  // namespace holdfast::percent
