#pragma once

#include <string>
#include <string_view>

#include "proxy/support/keys.hpp"

namespace holdfast::evidence {

/// A key for checkpoints. EC and RSA (PKCS #1 v1.5) sign a SHA-256 digest, as `openssl dgst` does.
class CheckpointKey {
 public:
  /// These two throw BadFile.
  static CheckpointKey for_signing(const formats::FileRef& file);
  static CheckpointKey for_verifying(const formats::FileRef& file);

  /// The first 16 hexadecimal digits of the SHA-256 of the public key's DER.
  [[nodiscard]] const std::string& id() const { return id_; }

  /// Signatures are raw bytes.
  [[nodiscard]] std::string sign(std::string_view message) const;
  [[nodiscard]] bool verifies(std::string_view message, std::string_view signature) const;

 private:
  CheckpointKey(support::AsymmetricKey key, const formats::FileRef& file);
  [[nodiscard]] const EVP_MD* digest() const;

  support::AsymmetricKey key_;
  std::string id_;
};

}  // namespace holdfast::evidence
