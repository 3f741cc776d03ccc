#pragma once

#include <string>
#include <vector>

namespace holdfast::report {

struct VerifyOptions {
  std::vector<std::string> keys;
  std::vector<std::string> files;
  /// A run may have begun before the files, and may go on after them.
  bool partial = false;
  /// Every run must end with the checkpoint of its shutdown.
  bool stopped = false;
  bool json = false;
};

/// Checks evidence against its checkpoints. Returns the exit code, or throws.
int verify(const VerifyOptions& options);

}  // namespace holdfast::report
