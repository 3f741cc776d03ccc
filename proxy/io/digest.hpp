#pragma once

#include <string>
#include <string_view>

namespace holdfast::io {

/// In lower-case hexadecimal.
std::string sha256(std::string_view bytes);

/// As raw bytes.
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace holdfast::io
