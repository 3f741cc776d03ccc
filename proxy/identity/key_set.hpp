#pragma once

#include <string_view>
#include <vector>

#include "formats/problems.hpp"
#include "proxy/identity/jose.hpp"

namespace holdfast::identity {

using KeySet = std::vector<Key>;

/// The usable keys of a JWK set, or of a lone JWK. Others, such as encryption keys, are skipped.
KeySet keys_in_jwks(std::string_view text);

/// Reads PEM public keys or certificates, or a JWK set. Throws BadFile.
KeySet read_key_file(const formats::FileRef& file);

/// Throws BadFile.
KeySet read_secret_file(const formats::FileRef& file);

/// A private key, ready to sign. Throws BadFile.
Key read_signing_key(const formats::FileRef& file);

}  // namespace holdfast::identity
