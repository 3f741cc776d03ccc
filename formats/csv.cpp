#include "formats/csv.hpp"

#include "formats/text.hpp"

namespace holdfast::formats {
namespace {

bool starts_formula(std::string_view text) {
  // Some spreadsheets also take the full-width signs.
  static constexpr auto signs =
      std::to_array<std::string_view>({"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"});
  return std::ranges::any_of(signs, [&](std::string_view sign) { return text.starts_with(sign); });
}

}  // namespace

std::string csv_field(std::string_view text) {
  const std::string line = text::printable(text);
  const bool is_quoted = line.find_first_of(",;\"") != std::string::npos;
  std::string field = is_quoted ? "\"" : "";
  for (std::size_t at = 0; at < line.size(); ++at) {
    // Where the separator is a semicolon, a cell starts after each one, whatever the quotes.
    if (at == 0 || line[at - 1] == ';') {
      const std::size_t start = std::min(line.find_first_not_of(" \"", at), line.size());
      if (starts_formula(std::string_view(line).substr(start))) field += '\'';
    }
    field.append(line[at] == '"' ? 2 : 1, line[at]);
  }
  return is_quoted ? field + '"' : field;
}

}  // namespace holdfast::formats
