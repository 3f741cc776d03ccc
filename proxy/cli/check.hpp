#pragma once

#include <string>

namespace holdfast::cli {

struct CheckOptions {
  std::string config_file;
  /// With a configuration, it stands in for the rules file that the configuration names.
  std::string rules_file;
  bool json = false;
};

/// Validates files without opening a socket. Returns the exit code.
int check(const CheckOptions& options);

}  // namespace holdfast::cli
