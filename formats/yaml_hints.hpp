#pragma once

#include <string_view>

#include "formats/problems.hpp"

namespace holdfast::yaml {

/// Turns one of yaml-cpp's errors, which describe its own state, into the likely cause and fix.
formats::Problem with_likely_fix(formats::Problem error, std::string_view bytes);

}  // namespace holdfast::yaml
