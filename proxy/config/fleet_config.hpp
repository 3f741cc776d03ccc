#pragma once

#include "proxy/config/config.hpp"
#include "proxy/fleet/settings.hpp"

namespace holdfast::config {

/// The file of `holdfast fleet`.
struct FleetConfig {
  Listening listening;
  fleet::Settings fleet;
};

/// The result must not be run if anything was added to `problems`.
FleetConfig read_fleet_config(const formats::FileRef& file, formats::Problems& problems);

}  // namespace holdfast::config
