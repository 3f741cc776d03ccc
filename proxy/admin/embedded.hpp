#pragma once

#include <string_view>

/// Files of this folder that the build puts into the binary.
namespace holdfast::admin::embedded {

extern const std::string_view page;
extern const std::string_view style;
extern const std::string_view script;
extern const std::string_view openapi;

}  // namespace holdfast::admin::embedded
