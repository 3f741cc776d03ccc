#include "formats/multipart.hpp"

#include "formats/media_type.hpp"
#include "formats/text.hpp"

namespace holdfast::formats {
namespace {

constexpr auto npos = std::string_view::npos;

/// From `form-data; name="a"; filename="b"`. Servers differ about escapes and `name*`.
std::optional<std::string_view> field_name(std::string_view rest) {
  if (!text::equal_ignoring_case(text::trimmed(text::take_until(rest, ';')), "form-data"))
    return std::nullopt;
  std::optional<std::string_view> name;
  while (!rest.empty()) {
    const std::string key = text::lowered(text::trimmed(text::take_until(rest, '=')));
    std::string_view value;
    if (rest.starts_with('"')) {
      rest.remove_prefix(1);
      if (rest.find('"') == npos) return std::nullopt;
      value = text::take_until(rest, '"');
      if (value.ends_with('\\') || !text::trimmed(text::take_until(rest, ';')).empty())
        return std::nullopt;
    } else {
      value = text::trimmed(text::take_until(rest, ';'));
      if (!text::is_token(value)) return std::nullopt;
    }
    if (key == "filename" || key == "filename*") continue;
    if (key != "name" || name || value.find('\\') != npos) return std::nullopt;
    name = value;
  }
  return name;
}

std::optional<FormPart> read_part(std::string_view part) {
  const std::size_t head_end = part.find("\r\n\r\n");
  if (head_end == npos) return std::nullopt;
  std::optional<std::string_view> name;
  std::optional<std::string_view> type;
  for (std::string_view lines = part.substr(0, head_end + 2); !lines.empty();) {
    std::string_view line = text::take_until(lines, '\n');
    const std::string header = text::lowered(text::take_until(line, ':'));
    if (!line.ends_with('\r') || !text::is_token(header)) return std::nullopt;
    const std::string_view value = text::trimmed(line);
    if (header == "content-disposition") {
      if (name) return std::nullopt;
      name = field_name(value);
      if (!name) return std::nullopt;
    } else if (header == "content-type") {
      if (type) return std::nullopt;
      type = value;
    } else if (header == "content-transfer-encoding") {
      const std::string encoding = text::lowered(value);
      if (encoding != "binary" && encoding != "8bit" && encoding != "7bit") return std::nullopt;
    }
  }
  if (!name) return std::nullopt;
  return FormPart{*name, type.value_or(""), part.substr(head_end + 4)};
}

}  // namespace

std::optional<std::string_view> multipart_boundary(std::string_view content_type) {
  constexpr std::size_t longest = 70;
  const std::vector<std::string_view> boundaries = MediaType(content_type).parameter("boundary");
  // PHP takes the first "boundary" anywhere in the header, even inside another parameter.
  const std::string header = text::lowered(content_type);
  if (boundaries.size() != 1 || boundaries[0].size() > longest ||
      !text::is_word(boundaries[0], "'()+_-./:=?") ||
      header.find("boundary") != header.find("boundary=") ||
      header.find("boundary=") != header.rfind("boundary=")) {
    return std::nullopt;
  }
  return boundaries[0];
}

std::optional<std::vector<FormPart>> form_parts(std::string_view content_type,
                                                std::string_view body, std::size_t most) {
  const std::optional<std::string_view> boundary = multipart_boundary(content_type);
  if (!boundary) return std::nullopt;
  const std::string delimiter = "--" + std::string(*boundary);
  if (body.starts_with("\r\n")) body.remove_prefix(2);
  if (!body.starts_with(delimiter)) return std::nullopt;
  std::vector<FormPart> parts;
  for (body.remove_prefix(delimiter.size()); !body.starts_with("--");) {
    const std::size_t end = body.find(delimiter);
    if (end == npos || end < 4 || !body.starts_with("\r\n") || body.substr(end - 2, 2) != "\r\n" ||
        parts.size() == most)
      return std::nullopt;
    const std::optional<FormPart> part = read_part(body.substr(2, end - 4));
    if (!part) return std::nullopt;
    parts.push_back(*part);
    body.remove_prefix(end + delimiter.size());
  }
  if (body.find(delimiter) != npos) return std::nullopt;
  return parts;
}

}  // namespace holdfast::formats
