#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::formats {

/// One part of a `multipart/form-data` body. It points into that body.
struct FormPart {
  std::string_view name;
  std::string_view content_type;
  std::string_view content;
};

/// Nothing unless every server would find the same one.
std::optional<std::string_view> multipart_boundary(std::string_view content_type);

/// The parts in the order sent. Nothing for more than `most`, or for a body that servers could
/// split or name in different ways.
std::optional<std::vector<FormPart>> form_parts(std::string_view content_type,
                                                std::string_view body, std::size_t most);

}  // namespace holdfast::formats
