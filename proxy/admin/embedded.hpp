#pragma once

#include <span>
#include <string_view>

/// Files of this folder that the build puts into the binary.
namespace holdfast::admin::embedded {

struct File {
  std::string_view name;
  std::string_view content;
};

extern const std::span<const File> console;
extern const std::string_view openapi;

}  // namespace holdfast::admin::embedded
