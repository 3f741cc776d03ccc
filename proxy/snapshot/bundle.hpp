#pragma once

#include <optional>
#include <string>

#include "proxy/identity/key_set.hpp"
#include "proxy/snapshot/archive.hpp"

namespace holdfast::snapshot {

/// An OPA bundle whose signature, and every file's hash, Holdfast has checked for itself. OPA 1.17
/// would load an unsigned delta even with a verification key.
struct Bundle {
  /// Throws Refused.
  static Bundle verify(std::string_view archive, const identity::KeySet& keys,
                       std::string_view algorithm);

  std::int64_t revision = 0;
  /// Of the archive.
  std::string digest;
  /// A digest of the policy and its data, which signing them again does not change.
  std::string content;
  /// From the signature's `iat`, or the manifest's `metadata.issued_at`.
  std::optional<WallTime> signed_at;
  /// Exactly what was hashed. OPA gets these, and never sees the archive.
  Files files;
};

}  // namespace holdfast::snapshot
