#include "formats/percent.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::percent {

std::optional<char> leading_escape(std::string_view text) {
  if (text.size() < 3 || text[0] != '%' || !text::is_hex(text[1]) || !text::is_hex(text[2])) {
    return std::nullopt;
  }
  unsigned char byte = 0;
  std::from_chars(text.data() + 1, text.data() + 3, byte, 16);
  return static_cast<char>(byte);
}

void append_escape(std::string& out, char byte) {
  text::append(out, "%", text::uppered(text::hex({&byte, 1})));
}

std::string encoded(std::string_view text) {
  return escaped_unless(text, [](char c) { return unreserved.holds(c); });
}

std::string as_ascii(std::string_view text) {
  return escaped_unless(text, text::is_ascii);
}

std::optional<std::string> decoded(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::optional<char> escaped = leading_escape(text);
    if (!escaped && text.front() == '%') return std::nullopt;
    out += escaped.value_or(text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

std::string form_decoded(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::optional<char> escaped = leading_escape(text);
    out += escaped.value_or(text.front() == '+' ? ' ' : text.front());
    text.remove_prefix(escaped ? 3 : 1);
  }
  return out;
}

std::vector<FormField> form_fields(std::string_view form) {
  std::vector<FormField> fields;
  while (!form.empty()) {
    std::string_view field = text::take_until(form, '&');
    if (field.empty()) continue;
    const std::string_view name = text::take_until(field, '=');
    fields.push_back({form_decoded(name), form_decoded(field)});
  }
  std::ranges::stable_sort(fields, {}, &FormField::name);
  return fields;
}

bool all_utf8(const std::vector<FormField>& fields) {
  return std::ranges::all_of(fields, [](const FormField& field) {
    return text::is_utf8(field.name) && text::is_utf8(field.value);
  });
}

std::string without_field(std::string_view form, std::string_view name) {
  std::string out;
  bool is_first = true;
  for (bool more = true; more;) {
    more = form.find('&') != std::string_view::npos;
    const std::string_view field = text::take_until(form, '&');
    if (form_decoded(field.substr(0, field.find('='))) == name) continue;
    text::append(out, std::exchange(is_first, false) ? "" : "&", field);
  }
  return out;
}

}  // namespace holdfast::percent
