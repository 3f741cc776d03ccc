#pragma once

#include <string>
#include <string_view>

namespace holdfast::support {

/// In lower-case hexadecimal.
std::string sha256(std::string_view bytes);

/// These two give raw bytes.
std::string raw_sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace holdfast::support
