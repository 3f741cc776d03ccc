#pragma once

#include <string>

namespace holdfast::cli {

struct CheckOptions {
  std::string config_file;
  /// With a configuration, it stands in for the rules file that the configuration names.
  std::string rules_file;
  std::string fleet_file;
  bool online = false;
  std::string token_file;
  bool json = false;
};

/// Validates files, and opens no socket unless `online`. Returns the exit code.
int check(const CheckOptions& options);

}  // namespace holdfast::cli
