#pragma once

#include <optional>
#include <string>

#include "formats/units.hpp"
#include "proxy/evidence/signature.hpp"
#include "proxy/support/reloader.hpp"

namespace holdfast::evidence {

struct Settings {
  /// Nothing means stdout.
  std::optional<formats::FileRef> file;
  std::size_t buffer = 8 * mebibyte;
  /// Every record has these two.
  std::string service = "default";
  bool is_shadow = false;
  std::optional<formats::FileRef> signing_key_file{};
  /// Null unless that is set and has been loaded.
  support::Reloading<CheckpointKey> signing_key{};
};

inline void load_signing_key(Settings& settings, support::Reloader& reloader,
                             formats::Problems& problems) {
  if (!settings.signing_key_file) return;
  const formats::FileRef file = *settings.signing_key_file;
  settings.signing_key = reloader.watch<CheckpointKey>(
      {file}, problems,
      [file](formats::Problems& /*found*/) { return CheckpointKey::for_signing(file); });
}

}  // namespace holdfast::evidence
