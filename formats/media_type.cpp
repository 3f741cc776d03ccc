#include "formats/media_type.hpp"

#include "formats/text.hpp"

namespace holdfast::formats {

MediaType::MediaType(std::string_view header)
    : essence_(text::lowered(text::trimmed(text::take_until(header, ';')))), parameters_(header) {}

std::vector<std::string_view> MediaType::parameter(std::string_view name) const {
  std::vector<std::string_view> values;
  for (std::string_view rest = parameters_; !rest.empty();) {
    std::string_view value = text::take_until(rest, ';');
    if (!text::equal_ignoring_case(text::trimmed(text::take_until(value, '=')), name)) continue;
    value = text::trimmed(value);
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') {
      value = value.substr(1, value.size() - 2);
    }
    values.push_back(value);
  }
  return values;
}

bool MediaType::is_json() const {
  return essence_ == "application/json" ||
         (essence_.starts_with("application/") && essence_.ends_with("+json"));
}

bool MediaType::is_utf8() const {
  return std::ranges::all_of(parameter("charset"), [](std::string_view charset) {
    return text::equal_ignoring_case(charset, "utf-8") ||
           text::equal_ignoring_case(charset, "utf8");
  });
}

bool MediaType::extends_ascii() const {
  return std::ranges::all_of(parameter("charset"), [](std::string_view charset) {
    const std::string name = text::lowered(charset);
    return name == "utf-8" || name == "utf8" || name == "us-ascii" ||
           name.starts_with("iso-8859-") || name.starts_with("windows-125");
  });
}

}  // namespace holdfast::formats
