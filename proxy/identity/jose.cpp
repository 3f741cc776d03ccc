#include "proxy/identity/jose.hpp"

#include <openssl/crypto.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include <array>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "proxy/support/base64.hpp"
#include "proxy/support/digest.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::identity {
namespace {

using support::raw;
using DigestContext = support::Owned<EVP_MD_CTX, EVP_MD_CTX_free>;
using EcSignature = support::Owned<ECDSA_SIG, ECDSA_SIG_free>;

struct Algorithm {
  std::string_view name;
  KeyKind kind;
  /// Null for Ed25519, which has its own.
  const EVP_MD* (*digest)();
};

constexpr KeyKind rsa{"RSA", ""};
constexpr KeyKind ed25519{"OKP", "Ed25519"};
constexpr KeyKind shared_secret{"oct", ""};

/// The first that suits a key is the one it signs with.
constexpr auto algorithms = std::to_array<Algorithm>({
    {"RS256", rsa, EVP_sha256},
    {"RS384", rsa, EVP_sha384},
    {"RS512", rsa, EVP_sha512},
    {"PS256", rsa, EVP_sha256},
    {"PS384", rsa, EVP_sha384},
    {"PS512", rsa, EVP_sha512},
    {"ES256", {"EC", "P-256"}, EVP_sha256},
    {"ES384", {"EC", "P-384"}, EVP_sha384},
    {"ES512", {"EC", "P-521"}, EVP_sha512},
    {"EdDSA", ed25519, nullptr},
    {"Ed25519", ed25519, nullptr},
    {"HS256", shared_secret, EVP_sha256},
    {"HS384", shared_secret, EVP_sha384},
    {"HS512", shared_secret, EVP_sha512},
});

const Algorithm* algorithm_named(std::string_view name) {
  const auto* found = std::ranges::find(algorithms, name, &Algorithm::name);
  return found != algorithms.end() ? found : nullptr;
}

// A JWS has an ECDSA signature's two numbers side by side, where OpenSSL has them in DER.
std::string as_der(std::string_view pair, std::size_t half) {
  const EcSignature signature(ECDSA_SIG_new());
  if (!signature || pair.size() != 2 * half) return "";
  const auto number = [&](std::size_t at) {
    return BN_bin2bn(raw(pair.substr(at)), static_cast<int>(half), nullptr);
  };
  ECDSA_SIG_set0(signature.get(), number(0), number(half));
  std::string der(static_cast<std::size_t>(std::max(i2d_ECDSA_SIG(signature.get(), nullptr), 0)),
                  '\0');
  unsigned char* end = raw(der);
  if (!der.empty()) i2d_ECDSA_SIG(signature.get(), &end);
  return der;
}

std::string as_pair(std::string_view der, std::size_t half) {
  const unsigned char* start = raw(der);
  const EcSignature signature(d2i_ECDSA_SIG(nullptr, &start, std::ssize(der)));
  if (!signature) throw std::bad_alloc();
  std::string pair(2 * half, '\0');
  BN_bn2binpad(ECDSA_SIG_get0_r(signature.get()), raw(pair), static_cast<int>(half));
  BN_bn2binpad(ECDSA_SIG_get0_s(signature.get()), std::next(raw(pair), std::ssize(pair) / 2),
               static_cast<int>(half));
  return pair;
}

bool is_code_of(std::string_view input, std::string_view code, std::string_view secret,
                const EVP_MD* digest) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> expected{};
  unsigned size = 0;
  // A secret must be as long as the digest (RFC 7518, section 3.2).
  return HMAC(digest, raw(secret), static_cast<int>(secret.size()), raw(input), input.size(),
              expected.data(), &size) != nullptr &&
         secret.size() >= size && code.size() == size &&
         CRYPTO_memcmp(expected.data(), code.data(), size) == 0;
}

bool is_signature_of(std::string_view input, std::string_view signature, EVP_PKEY& key,
                     const Algorithm& algorithm) {
  const DigestContext context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  const EVP_MD* digest = algorithm.digest != nullptr ? algorithm.digest() : nullptr;
  if (!context || EVP_DigestVerifyInit(context.get(), &options, digest, nullptr, &key) != 1)
    return false;
  if (algorithm.name.starts_with("PS") &&
      (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) != 1 ||
       EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) != 1))
    return false;
  return EVP_DigestVerify(context.get(), raw(signature), signature.size(), raw(input),
                          input.size()) == 1;
}

}  // namespace

bool is_supported_algorithm(std::string_view name) {
  return algorithm_named(name) != nullptr;
}

std::optional<Jws> Jws::parse(std::string_view compact) {
  if (!text::is_word(compact, "-_.") || std::ranges::count(compact, '.') != 2) return std::nullopt;
  Jws jws;
  jws.signed_part = compact.substr(0, compact.rfind('.'));
  auto header = json::parse(support::from_base64url(text::take_until(compact, '.')).value_or(""));
  std::optional<std::string> payload = support::from_base64url(text::take_until(compact, '.'));
  if (!payload || !std::holds_alternative<json::Value>(header)) return std::nullopt;
  jws.encoded_signature = compact;
  jws.header = std::get<json::Value>(std::move(header));
  jws.payload = std::move(*payload);
  return jws;
}

std::optional<Key> Key::if_sound(Key key) {
  constexpr int least_rsa_bits = 2048;
  if (!key.key_) return std::nullopt;
  key.kind_ = kind_of(*key.key_);
  if ((key.kind_ == rsa && EVP_PKEY_get_bits(key.key_.get()) < least_rsa_bits) ||
      std::ranges::none_of(algorithms, [&](const Algorithm& a) { return key.suits(a.name); }))
    return std::nullopt;
  return key;
}

std::optional<Key> Key::from_jwk(const json::Value& jwk) {
  const json::Value& operations = jwk["key_ops"];
  if ((jwk["use"].is_set() && jwk["use"].string() != "sig") ||
      (operations.is_set() &&
       std::ranges::count(operations.children, "verify", &json::Value::text) == 0)) {
    return std::nullopt;
  }
  Key key;
  key.key_ = import_jwk(jwk);
  key.id_ = jwk["kid"].string().value_or("");
  key.algorithm_ = jwk["alg"].string().value_or("");
  return if_sound(std::move(key));
}

std::optional<Key> Key::from_openssl(EVP_PKEY& key) {
  Key shared;
  if (EVP_PKEY_up_ref(&key) == 1) shared.key_.reset(&key, EVP_PKEY_free);
  return if_sound(std::move(shared));
}

Key Key::from_secret(std::string_view secret) {
  Key key;
  key.kind_ = shared_secret;
  key.secret_ = secret;
  return key;
}

bool Key::is_ed25519() const {
  return kind_ == ed25519;
}

bool Key::suits(std::string_view algorithm) const {
  const Algorithm* known = algorithm_named(algorithm);
  return known != nullptr && known->kind == kind_ &&
         (algorithm_.empty() || algorithm_ == algorithm ||
          (is_ed25519() && algorithm_.starts_with("Ed")));
}

bool Key::verifies(const Jws& jws) const {
  const std::string_view name = jws.header["alg"].string().value_or("");
  if (!suits(name)) return false;
  const Algorithm& algorithm = *algorithm_named(name);
  std::string signature = support::from_base64url(jws.encoded_signature).value_or("");
  if (kind_.type == "EC") signature = as_der(signature, coordinate_size(*key_));
  const bool is_valid = key_ ? is_signature_of(jws.signed_part, signature, *key_, algorithm)
                             : is_code_of(jws.signed_part, signature, secret_, algorithm.digest());
  ERR_clear_error();
  return is_valid;
}

void Key::prepare_for_signing() {
  algorithm_ = std::ranges::find(algorithms, kind_, &Algorithm::kind)->name;
  id_ = support::to_base64url(support::raw_sha256(export_jwk(*key_)));
  json::Writer header;
  header.begin_object().member("alg", algorithm_).member("kid", id_).member("typ", "JWT");
  encoded_header_ = support::to_base64url(header.end_object().view());
}

std::string Key::sign_jwt(std::string_view payload) const {
  std::string compact;
  text::append(compact, encoded_header_, ".", support::to_base64url(payload));
  const DigestContext context(EVP_MD_CTX_new());
  auto size = static_cast<std::size_t>(EVP_PKEY_get_size(key_.get()));
  std::string signature(size, '\0');
  if (!context ||
      EVP_DigestSignInit(context.get(), nullptr, algorithm_named(algorithm_)->digest(), nullptr,
                         key_.get()) != 1 ||
      EVP_DigestSign(context.get(), raw(signature), &size, raw(compact), compact.size()) != 1)
    throw std::runtime_error("cannot sign a JWT: " + support::take_openssl_error());
  signature.resize(size);
  if (kind_.type == "EC") signature = as_pair(signature, coordinate_size(*key_));
  text::append(compact, ".", support::to_base64url(signature));
  return compact;
}

std::string Key::public_jwk() const {
  json::Writer out;
  out.begin_object().member("kid", id_).member("use", "sig").member("alg", algorithm_);
  const json::Value needed = json::parse_or_absent(export_jwk(*key_));
  for (const json::Value& member : needed.children) out.member(member.key, member.text);
  return out.end_object().str();
}

}  // namespace holdfast::identity
