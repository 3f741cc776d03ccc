#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "formats/json.hpp"

/// Public keys, between OpenSSL's form and that of a JSON Web Key (RFC 7518, section 6).
namespace holdfast::identity {

struct KeyKind {
  /// `kty` and `crv`. Both are empty for a kind that is not supported.
  std::string_view type;
  std::string_view curve;

  bool operator==(const KeyKind&) const = default;
};

KeyKind kind_of(const EVP_PKEY& key);

/// The length in bytes of one of an EC key's coordinates, and of half of its signature.
std::size_t coordinate_size(const EVP_PKEY& key);

/// Null unless it is a well-formed RSA, EC or Ed25519 key.
std::shared_ptr<EVP_PKEY> import_jwk(const json::Value& jwk);

/// The members that an RSA or EC key needs, written as for its thumbprint (RFC 7638).
std::string export_jwk(const EVP_PKEY& key);

}  // namespace holdfast::identity
