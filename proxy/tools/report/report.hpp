#pragma once

#include <string>
#include <vector>

namespace holdfast::report {

struct Options {
  std::vector<std::string> files;
  bool json = false;
};

/// Prints each outage in the evidence. Returns the exit code, or throws.
int report(const Options& options);

}  // namespace holdfast::report
