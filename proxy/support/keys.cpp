#include "proxy/support/keys.hpp"

#include <openssl/pem.h>

#include "proxy/support/files.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::support {
namespace {

AsymmetricKey read_key(const formats::FileRef& file, decltype(PEM_read_bio_PUBKEY)& read,
                       const std::string& complaint) {
  const std::string pem = read_file(file);
  AsymmetricKey key(read(reading(pem).get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  ERR_clear_error();
  if (!key) throw BadFile(file, complaint);
  return key;
}

}  // namespace

AsymmetricKey read_private_key(const formats::FileRef& file) {
  return read_key(file, PEM_read_bio_PrivateKey, "holds no unencrypted PEM private key");
}

AsymmetricKey read_public_key(const formats::FileRef& file) {
  return read_key(file, PEM_read_bio_PUBKEY,
                  "holds no PEM public key; make one with: openssl pkey -in PRIVATE_KEY -pubout");
}

}  // namespace holdfast::support
