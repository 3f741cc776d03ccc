#include "proxy/identity/jose.hpp"

#include <gtest/gtest.h>
#include <openssl/evp.h>

#include "proxy/support/base64.hpp"
#include "proxy/support/c_library.hpp"

namespace holdfast::identity {
namespace {

using Generated = support::Owned<EVP_PKEY, EVP_PKEY_free>;

// NOLINTBEGIN(cppcoreguidelines-pro-type-vararg): OpenSSL's own shorthand.
Generated ec_key(const char* curve) {
  return Generated(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", curve));
}

Generated rsa_key(std::size_t bits) {
  return Generated(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", bits));
}
// NOLINTEND(cppcoreguidelines-pro-type-vararg)

Key signer_of(const Generated& generated) {
  Key key = Key::from_openssl(*generated).value();
  key.prepare_for_signing();
  return key;
}

bool is_accepted(const Key& key, const std::string& token) {
  const std::optional<Jws> jws = Jws::parse(token);
  return jws && key.verifies(*jws);
}

std::optional<Key> imported(const std::string& jwk) {
  return Key::from_jwk(json::parse_or_absent(jwk));
}

TEST(Jose, ThePublishedKeyVerifiesWhatWasSignedAndNothingElse) {
  for (const Key& signer : {signer_of(ec_key("P-256")), signer_of(ec_key("P-384")),
                            signer_of(ec_key("P-521")), signer_of(rsa_key(2048))}) {
    const Key published = imported(signer.public_jwk()).value();
    EXPECT_EQ(published.id(), signer.id());
    const std::string token = signer.sign_jwt(R"({"sub":"ada"})");
    EXPECT_TRUE(is_accepted(published, token));
    const std::string other = signer.sign_jwt(R"({"sub":"eve"})");
    const std::string unsigned_part = token.substr(0, token.rfind('.') + 1);
    const std::string signature = token.substr(unsigned_part.size());
    const std::string zeros(support::from_base64url(signature).value().size(), '\0');
    for (const std::string& forged :
         {other.substr(0, other.rfind('.') + 1) + signature, unsigned_part, token + "AAAA",
          unsigned_part + support::to_base64url(zeros)})
      EXPECT_FALSE(is_accepted(published, forged)) << forged;
  }
}

// One number in 128 begins with a zero byte.
TEST(Jose, ShortNumbersArePadded) {
  for (int round = 0; round < 400; ++round) {
    const Key signer = signer_of(ec_key("P-256"));
    ASSERT_TRUE(is_accepted(imported(signer.public_jwk()).value(), signer.sign_jwt("{}")));
  }
}

TEST(Jose, UnsoundKeysAreRefused) {
  EXPECT_FALSE(Key::from_openssl(*rsa_key(1024)));
  EXPECT_FALSE(Key::from_openssl(*ec_key("secp256k1")));
  const std::string modulus = support::to_base64url(std::string(256, '\xff'));
  EXPECT_TRUE(imported(R"({"kty":"RSA","e":"AQAB","n":")" + modulus + "\"}"));
  for (const std::string& jwk :
       {R"({"kty":"RSA","e":"AQ","n":")" + modulus + "\"}", std::string(R"({"kty":"RSA"})"),
        std::string(R"({"kty":"EC","crv":"P-256","x":"AQ","y":"AQ"})"),
        std::string(R"({"kty":"EC","crv":"P-256"})"), std::string(R"({"kty":"oct","k":"AAAA"})"),
        std::string(R"({"kty":"OKP","crv":"Ed25519","x":"AQ"})")})
    EXPECT_FALSE(imported(jwk)) << jwk;
}

TEST(Jose, EachValueHasOneSpelling) {
  EXPECT_EQ(support::from_base64url("_w"), "\xff");
  for (const char* text : {"_x", "/w", "_w==", "A"}) EXPECT_FALSE(support::from_base64url(text));
}

}  // namespace
}  // namespace holdfast::identity
