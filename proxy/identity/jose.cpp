#include "proxy/identity/jose.hpp"

#include <jansson.h>
#include <openssl/ec.h>
#include <openssl/evp.h>

extern "C" {
#include <jose/b64.h>
#include <jose/jwk.h>
#include <jose/jws.h>
#include <jose/openssl.h>
}

#include <array>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::identity {
namespace {

using Jansson = support::Owned<json_t, json_decref>;

struct Algorithm {
  std::string_view name;
  std::string_view key_type;
  std::string_view curve;
};

/// The first that suits a key is the one it signs with.
constexpr auto algorithms = std::to_array<Algorithm>({
    {"RS256", "RSA", ""},
    {"RS384", "RSA", ""},
    {"RS512", "RSA", ""},
    {"PS256", "RSA", ""},
    {"PS384", "RSA", ""},
    {"PS512", "RSA", ""},
    {"ES256", "EC", "P-256"},
    {"ES384", "EC", "P-384"},
    {"ES512", "EC", "P-521"},
    {"EdDSA", "OKP", "Ed25519"},
    {"Ed25519", "OKP", "Ed25519"},
    {"HS256", "oct", ""},
    {"HS384", "oct", ""},
    {"HS512", "oct", ""},
});

/// By default libjose prints its errors, which would let any caller write to the log.
jose_cfg_t* quiet() {
  static const support::Owned<jose_cfg_t, jose_cfg_decref> configuration = [] {
    jose_cfg_t* made = jose_cfg();
    jose_cfg_set_err_func(
        made, [](void*, const char*, int, uint64_t, const char*, va_list) {}, nullptr);
    return support::Owned<jose_cfg_t, jose_cfg_decref>(made);
  }();
  return configuration.get();
}

std::optional<std::string> decode_base64url(std::string_view encoded) {
  std::string bytes(encoded.size(), '\0');
  const std::size_t size =
      jose_b64_dec_buf(encoded.data(), encoded.size(), bytes.data(), bytes.size());
  if (size > bytes.size()) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

void set_text(json_t* object, const char* name, std::string_view text) {
  json_object_set_new(object, name, json_stringn(text.data(), text.size()));
}

std::string_view text_of(const json_t* object, const char* name) {
  const json_t* value = json_object_get(object, name);
  if (!json_is_string(value)) return {};
  return {json_string_value(value), json_string_length(value)};
}

using PublicKey = support::Owned<EVP_PKEY, EVP_PKEY_free>;

PublicKey ed25519_key(std::string_view encoded) {
  const std::string bytes = decode_base64url(encoded).value_or("");
  return PublicKey(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, support::raw(bytes), bytes.size()));
}

bool verifies_ed25519(const Jws& jws, std::string_view encoded_key) {
  std::string input;
  text::append(input, jws.encoded_header, ".", jws.encoded_payload);
  const std::string signature = decode_base64url(jws.encoded_signature).value_or("");
  const PublicKey key = ed25519_key(encoded_key);
  const support::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  return EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
         EVP_DigestVerify(context.get(), support::raw(signature), signature.size(),
                          support::raw(std::string_view(input)), input.size()) == 1;
}

json_t* ed25519_jwk(const EVP_PKEY& key) {
  std::array<unsigned char, 32> bytes{};
  std::size_t size = bytes.size();
  if (EVP_PKEY_get_raw_public_key(&key, bytes.data(), &size) != 1) return nullptr;
  return json_pack("{s:s,s:s,s:o}", "kty", "OKP", "crv", "Ed25519", "x",
                   jose_b64_enc(bytes.data(), size));
}

}  // namespace

bool is_supported_algorithm(std::string_view name) {
  return std::ranges::count(algorithms, name, &Algorithm::name) != 0;
}

std::optional<Jws> Jws::parse(std::string_view compact) {
  if (!text::is_word(compact, "-_.") || std::ranges::count(compact, '.') != 2) return std::nullopt;
  Jws jws;
  jws.encoded_header = text::take_until(compact, '.');
  jws.encoded_payload = text::take_until(compact, '.');
  jws.encoded_signature = compact;
  auto header = json::parse(decode_base64url(jws.encoded_header).value_or(""));
  std::optional<std::string> payload = decode_base64url(jws.encoded_payload);
  if (!payload || !std::holds_alternative<json::Value>(header)) return std::nullopt;
  jws.header = std::get<json::Value>(std::move(header));
  jws.payload = std::move(*payload);
  return jws;
}

Key::Key(json_t* jwk) : jwk_(jwk, json_decref) {}

std::string_view Key::member(const char* name) const {
  return text_of(jwk_.get(), name);
}

std::optional<Key> Key::if_sound(Key key) {
  constexpr int least_rsa_bits = 2048;
  if (key.member("kty") == "oct" ||
      std::ranges::none_of(algorithms, [&](const Algorithm& a) { return key.suits(a.name); })) {
    return std::nullopt;
  }
  const PublicKey parsed = key.is_ed25519()
                               ? ed25519_key(key.member("x"))
                               : PublicKey(jose_openssl_jwk_to_EVP_PKEY(quiet(), key.jwk_.get()));
  ERR_clear_error();
  if (!parsed || (key.member("kty") == "RSA" && EVP_PKEY_get_bits(parsed.get()) < least_rsa_bits)) {
    return std::nullopt;
  }
  return key;
}

std::optional<Key> Key::from_jwk(const json::Value& jwk) {
  const json::Value& operations = jwk["key_ops"];
  if ((jwk["use"].is_set() && jwk["use"].string() != "sig") ||
      (operations.is_set() &&
       std::ranges::count(operations.children, "verify", &json::Value::text) == 0)) {
    return std::nullopt;
  }
  const Key key(json_object());
  for (const char* name : {"kty", "kid", "alg", "crv", "n", "e", "x", "y"}) {
    if (const auto value = jwk[name].string()) set_text(key.jwk_.get(), name, *value);
  }
  return if_sound(key);
}

std::optional<Key> Key::from_openssl(EVP_PKEY& key) {
  json_t* jwk = EVP_PKEY_is_a(&key, "ED25519") == 1 ? ed25519_jwk(key)
                                                    : jose_openssl_jwk_from_EVP_PKEY(quiet(), &key);
  if (jwk == nullptr) return std::nullopt;
  return if_sound(Key(jwk));
}

Key Key::from_secret(std::string_view secret) {
  return Key(json_pack("{s:s,s:o}", "kty", "oct", "k", jose_b64_enc(secret.data(), secret.size())));
}

bool Key::suits(std::string_view algorithm) const {
  const auto* known = std::ranges::find(algorithms, algorithm, &Algorithm::name);
  return known != algorithms.end() && known->key_type == member("kty") &&
         known->curve == member("crv") &&
         (member("alg").empty() || member("alg") == algorithm ||
          (is_ed25519() && member("alg").starts_with("Ed")));
}

bool Key::verifies(const Jws& jws) const {
  if (!suits(jws.header["alg"].string().value_or(""))) return false;
  const Jansson flattened(json_object());
  set_text(flattened.get(), "protected", jws.encoded_header);
  set_text(flattened.get(), "payload", jws.encoded_payload);
  set_text(flattened.get(), "signature", jws.encoded_signature);
  const bool valid = is_ed25519()
                         ? verifies_ed25519(jws, member("x"))
                         : jose_jws_ver(quiet(), flattened.get(), nullptr, jwk_.get(), false);
  ERR_clear_error();
  return valid;
}

void Key::prepare_for_signing() {
  const auto* usual =
      std::ranges::find_if(algorithms, [&](const auto& a) { return suits(a.name); });
  json_object_set_new(jwk_.get(), "kid", jose_jwk_thp(quiet(), jwk_.get(), "S256"));
  set_text(jwk_.get(), "alg", usual->name);
  set_text(jwk_.get(), "use", "sig");
}

std::string Key::sign_jwt(std::string_view payload) const {
  const Jansson jws(json_pack("{s:o}", "payload", jose_b64_enc(payload.data(), payload.size())));
  const Jansson signature(json_pack("{s:{s:s,s:s,s:s}}", "protected", "typ", "JWT", "alg",
                                    std::string(member("alg")).c_str(), "kid",
                                    std::string(id()).c_str()));
  if (!jose_jws_sig(quiet(), jws.get(), signature.get(), jwk_.get())) {
    throw std::runtime_error("cannot sign a JWT: " + support::take_openssl_error());
  }
  std::string compact;
  text::append(compact, text_of(jws.get(), "protected"), ".", text_of(jws.get(), "payload"), ".",
               text_of(jws.get(), "signature"));
  return compact;
}

std::string Key::public_jwk() const {
  json::Writer out;
  out.begin_object();
  for (const char* name : {"kty", "kid", "use", "alg", "crv", "n", "e", "x", "y"}) {
    out.member_if_any(std::string_view(name), member(name));
  }
  return out.end_object().str();
}

}  // namespace holdfast::identity
