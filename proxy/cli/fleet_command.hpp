#pragma once

#include "proxy/config/fleet_config.hpp"
#include "proxy/fleet/fleet.hpp"

namespace holdfast::cli {

/// A fleet's configuration with every file that it names loaded, for `fleet` and `check` alike.
struct FleetSetup {
  FleetSetup(const formats::FileRef& file, formats::Problems& problems);

  config::FleetConfig config;
  support::Reloader reloader;
  fleet::Fleet fleet;
  /// Null for plain HTTP.
  support::Reloading<net::TlsContext> tls;
};

/// Serves until SIGTERM or SIGINT. Returns the exit code, or throws.
int run_fleet(const std::string& config_file);

}  // namespace holdfast::cli
