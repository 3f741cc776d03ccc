#pragma once

#include <string>
#include <string_view>

namespace holdfast::formats {

/// One RFC 4180 field, on one line, in which no spreadsheet finds a formula.
std::string csv_field(std::string_view text);

}  // namespace holdfast::formats
