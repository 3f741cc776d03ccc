#include "proxy/io/digest.hpp"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <stdexcept>

#include "formats/text.hpp"

namespace holdfast::io {

std::string sha256(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()),
                 nullptr, EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("SHA-256 is not available");
  }
  return text::hex({digest.data(), digest.size()});
}

}  // namespace holdfast::io
