#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/problems.hpp"

namespace holdfast::store {

/// Encrypts what is stored, with AES-256-GCM. The first key encrypts and all of them decrypt.
///
/// A sealed value is one byte, 0, and the plain bytes; or 1, a 12-byte nonce, the ciphertext and a
/// 16-byte tag. Its `place` is authenticated, so a value cannot be moved to another row.
class Keyring {
 public:
  /// With no keys, values are stored as they are.
  Keyring() = default;

  /// Reads 32 bytes in base64 from each line. Throws BadFile.
  explicit Keyring(const formats::FileRef& file);

  [[nodiscard]] std::string seal(std::string_view plain, std::string_view place) const;

  /// Nothing if no key fits, or the value was changed.
  [[nodiscard]] std::optional<std::string> unseal(std::string_view sealed,
                                                  std::string_view place) const;

 private:
  std::vector<std::string> keys_;
};

}  // namespace holdfast::store
