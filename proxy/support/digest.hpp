#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace holdfast::support {

/// In lower-case hexadecimal.
std::string sha256(std::string_view bytes);

/// The same for a list. Each part is counted, so that no two lists give the same digest.
std::string digest_of(std::initializer_list<std::string_view> parts);

/// These two give raw bytes.
std::string raw_sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

}  // namespace holdfast::support
