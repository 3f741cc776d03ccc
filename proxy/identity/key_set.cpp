#include "proxy/identity/key_set.hpp"

#include <openssl/pem.h>

#include "proxy/support/files.hpp"
#include "proxy/support/keys.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::identity {
namespace {

/// A token with no key id is tried against every key, so their number bounds its cost.
constexpr std::size_t most_keys = 100;

void add(KeySet& keys, std::optional<Key> key) {
  if (key && keys.size() < most_keys) keys.push_back(std::move(*key));
}

KeySet keys_in_pem(std::string_view pem) {
  KeySet keys;
  const support::Bio bare = support::reading(pem);
  while (const support::Owned<EVP_PKEY, EVP_PKEY_free> key{
      PEM_read_bio_PUBKEY(bare.get(), nullptr, support::no_password, nullptr)}) {
    add(keys, Key::from_openssl(*key));
  }
  const support::Bio certified = support::reading(pem);
  while (const support::Owned<X509, X509_free> certificate{
      PEM_read_bio_X509(certified.get(), nullptr, support::no_password, nullptr)}) {
    if (EVP_PKEY* key = X509_get0_pubkey(certificate.get())) add(keys, Key::from_openssl(*key));
  }
  ERR_clear_error();
  return keys;
}

}  // namespace

KeySet keys_in_jwks(std::string_view text) {
  const json::Value document = json::parse_or_absent(text);
  KeySet keys;
  add(keys, Key::from_jwk(document));
  for (const json::Value& jwk : document["keys"].children) add(keys, Key::from_jwk(jwk));
  return keys;
}

KeySet read_key_file(const formats::FileRef& file) {
  const std::string text = support::read_secret(file);
  KeySet keys = text.starts_with('{') ? keys_in_jwks(text) : keys_in_pem(text);
  if (keys.empty()) {
    throw support::BadFile(file,
                           "holds no usable public key; give PEM or JWKS, with RSA of 2048 bits or "
                           "more, EC on P-256, P-384 or P-521, or Ed25519");
  }
  return keys;
}

KeySet read_secret_file(const formats::FileRef& file) {
  // RFC 7518, section 3.2, sets the least. A longer file than this is probably something else.
  constexpr std::size_t shortest = 32;
  constexpr std::size_t longest = 1024;
  const std::string secret = support::read_secret(file);
  if (secret.starts_with("-----BEGIN")) {
    throw support::BadFile(file, "holds a PEM key, which is no shared secret; name it in key_file");
  }
  if (secret.size() < shortest || secret.size() > longest) {
    throw support::BadFile(file,
                           "must hold a secret of 32 to 1024 bytes; try: openssl rand -hex 32");
  }
  return {Key::from_secret(secret)};
}

Key read_signing_key(const formats::FileRef& file) {
  std::optional<Key> key = Key::from_openssl(*support::read_private_key(file));
  if (!key || key->is_ed25519()) {
    throw support::BadFile(
        file, "must hold an EC key on P-256, P-384 or P-521, or RSA of 2048 bits or more");
  }
  key->prepare_for_signing();
  return *key;
}

}  // namespace holdfast::identity
