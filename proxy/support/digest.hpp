#pragma once

#include <openssl/types.h>

#include <array>
#include <initializer_list>
#include <memory>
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

/// SHA-256 of what arrives in pieces. It is also much cheaper for many small texts.
class Hasher {
 public:
  using Digest = std::array<char, 32>;

  Hasher();
  Hasher& add(std::string_view bytes);
  Hasher& add(const Digest& digest) { return add({digest.data(), digest.size()}); }
  /// These two start it afresh.
  Digest finish();
  std::string finish_in_hex();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace holdfast::support
