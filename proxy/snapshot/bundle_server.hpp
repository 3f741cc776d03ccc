#pragma once

#include <optional>
#include <string>

#include "proxy/http/client.hpp"
#include "proxy/snapshot/snapshots.hpp"

namespace holdfast::snapshot {

struct Download {
  /// Nothing if the server says that the copy with that tag is still its latest.
  std::optional<std::string> archive;
  std::string etag;
};

/// Fetches the bundle, following redirects. `etag` may be empty. Throws Refused.
net::Task<Download> download_bundle(const Snapshots& snapshots, std::string etag,
                                    net::Waiter& waiter);

}  // namespace holdfast::snapshot
