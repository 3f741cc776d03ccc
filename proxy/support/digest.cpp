#include "proxy/support/digest.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <stdexcept>

#include "formats/text.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::support {

std::string sha256(std::string_view bytes) {
  return text::hex(raw_sha256(bytes));
}

std::string digest_of(std::initializer_list<std::string_view> parts) {
  std::string joined;
  for (const std::string_view part : parts)
    text::append(joined, std::to_string(part.size()), ":", part);
  return sha256(joined);
}

std::string raw_sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (EVP_Digest(raw(bytes), bytes.size(), raw(digest), nullptr, EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("SHA-256 is not available");
  }
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string code(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), raw(key), static_cast<int>(key.size()), raw(bytes), bytes.size(),
           raw(code), nullptr) == nullptr) {
    throw std::runtime_error("HMAC-SHA-256 is not available");
  }
  return code;
}

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex2(context_.get(), EVP_sha256(), nullptr) != 1)
    throw std::runtime_error("SHA-256 is not available");
}

Hasher& Hasher::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), raw(bytes), bytes.size());
  return *this;
}

Hasher::Digest Hasher::finish() {
  Digest digest{};
  // With no algorithm named, OpenSSL does not look it up again.
  if (EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()),
                         nullptr) != 1 ||
      EVP_DigestInit_ex2(context_.get(), nullptr, nullptr) != 1)
    throw std::runtime_error("SHA-256 failed");
  return digest;
}

std::string Hasher::finish_in_hex() {
  const Digest digest = finish();
  return text::hex({digest.data(), digest.size()});
}

}  // namespace holdfast::support
