#pragma once

#include <optional>
#include <string>

#include "formats/endpoint.hpp"
#include "formats/units.hpp"

namespace holdfast::snapshot {

struct Settings {
  formats::Endpoint endpoint;
  formats::FileRef public_key_file;
  std::string algorithm = "RS256";
  /// The decision's path under `data`, with slashes.
  std::string query;
  Duration interval = std::chrono::seconds(30);
  formats::FileRef directory;
  /// How long ago the publisher may have signed a bundle, by the bundle's own word.
  std::optional<Duration> max_signed_age;
};

}  // namespace holdfast::snapshot
