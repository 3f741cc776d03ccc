#pragma once

#include <string>

namespace holdfast::authoring {

/// Prints a starter rules file, from an OpenAPI description if one is named. Returns the exit code.
int init(const std::string& openapi_file);

}  // namespace holdfast::authoring
