#pragma once

#include <openssl/types.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/identity/jwk.hpp"

/// JSON Web Signatures, on OpenSSL. A key is imported once, and any thread may use it.
namespace holdfast::identity {

/// A compact JWS, taken apart but not verified. It points into the text it came from.
struct Jws {
  static std::optional<Jws> parse(std::string_view compact);

  std::string_view signed_part;
  std::string_view encoded_signature;
  json::Value header;
  std::string payload;
};

bool is_supported_algorithm(std::string_view name);

class Key {
 public:
  /// These two give nothing unless it is an RSA key of 2048 bits or more, an EC key on P-256,
  /// P-384 or P-521, or an Ed25519 key, that may be used for signatures. A JWK never yields a
  /// shared secret.
  static std::optional<Key> from_jwk(const json::Value& jwk);
  static std::optional<Key> from_openssl(EVP_PKEY& key);

  static Key from_secret(std::string_view secret);

  /// Empty if the key has none.
  [[nodiscard]] std::string_view id() const { return id_; }

  /// Such a key only verifies.
  [[nodiscard]] bool is_ed25519() const;
  /// The key decides which algorithms may be used with it; a token only chooses among those.
  [[nodiscard]] bool suits(std::string_view algorithm) const;
  [[nodiscard]] bool verifies(const Jws& jws) const;

  /// Gives a private key its thumbprint for an id, and its usual algorithm.
  void prepare_for_signing();
  [[nodiscard]] std::string sign_jwt(std::string_view payload) const;
  [[nodiscard]] std::string public_jwk() const;

 private:
  Key() = default;
  static std::optional<Key> if_sound(Key key);

  /// Null for a shared secret.
  std::shared_ptr<EVP_PKEY> key_;
  std::string secret_;
  KeyKind kind_;
  std::string id_;
  /// Empty if any that suits its kind will do.
  std::string algorithm_;
  std::string encoded_header_;
};

}  // namespace holdfast::identity
