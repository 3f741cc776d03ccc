#pragma once

#include "proxy/config/config.hpp"
#include "proxy/gateway/shared.hpp"

namespace holdfast::cli {

/// A configuration with every file that it names loaded. `run` and `check` both make one, so
/// they refuse the same things.
struct Setup {
  Setup(config::Config read, formats::Problems& problems);

  config::Config config;
  io::Reloader reloader;
  gateway::Shared gateway;
  /// Null for plain HTTP.
  io::Reloading<io::TlsContext> main_tls;
  io::Reloading<io::TlsContext> admin_tls;
  std::optional<recovery::Webhook> webhook;
};

}  // namespace holdfast::cli
