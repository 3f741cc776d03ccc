#include "proxy/evidence/signature.hpp"

#include <openssl/evp.h>
#include <openssl/x509.h>

#include "proxy/support/digest.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::evidence {
namespace {

using support::raw;
using SigningContext = support::Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

bool is_strong(const EVP_PKEY* key) {
  const auto is = [&](const char* type, int bits) {
    return EVP_PKEY_is_a(key, type) == 1 && EVP_PKEY_get_bits(key) >= bits;
  };
  return is("EC", 256) || is("RSA", 2048) || is("ED25519", 0);
}

}  // namespace

CheckpointKey CheckpointKey::for_signing(const formats::FileRef& file) {
  return {support::read_private_key(file), file};
}

CheckpointKey CheckpointKey::for_verifying(const formats::FileRef& file) {
  return {support::read_public_key(file), file};
}

CheckpointKey::CheckpointKey(support::AsymmetricKey key, const formats::FileRef& file)
    : key_(std::move(key)) {
  if (!is_strong(key_.get()))
    throw support::BadFile(
        file, "must hold an EC key of 256 bits or more, RSA of 2048 or more, or Ed25519");
  std::string der(i2d_PUBKEY(key_.get(), nullptr), '\0');
  unsigned char* next = raw(der);
  i2d_PUBKEY(key_.get(), &next);
  id_ = support::sha256(der).substr(0, 16);
}

const EVP_MD* CheckpointKey::digest() const {
  return EVP_PKEY_is_a(key_.get(), "ED25519") == 1 ? nullptr : EVP_sha256();
}

std::string CheckpointKey::sign(std::string_view message) const {
  const SigningContext context(EVP_MD_CTX_new());
  std::string signature(EVP_PKEY_get_size(key_.get()), '\0');
  std::size_t size = signature.size();
  if (EVP_DigestSignInit(context.get(), nullptr, digest(), nullptr, key_.get()) != 1 ||
      EVP_DigestSign(context.get(), raw(signature), &size, raw(message), message.size()) != 1)
    throw std::runtime_error("cannot sign a checkpoint: " + support::take_openssl_error());
  signature.resize(size);
  return signature;
}

bool CheckpointKey::verifies(std::string_view message, std::string_view signature) const {
  const SigningContext context(EVP_MD_CTX_new());
  const bool is_good =
      EVP_DigestVerifyInit(context.get(), nullptr, digest(), nullptr, key_.get()) == 1 &&
      EVP_DigestVerify(context.get(), raw(signature), signature.size(), raw(message),
                       message.size()) == 1;
  ERR_clear_error();
  return is_good;
}

}  // namespace holdfast::evidence
