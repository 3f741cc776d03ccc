#pragma once

#include <string>
#include <vector>

namespace holdfast::report {

struct Options {
  std::vector<std::string> files;
  bool json = false;
  /// Lists decisions in place of outages. The other three go with it.
  bool decisions = false;
  bool degraded = false;
  bool all = false;
  bool csv = false;
};

/// Prints each outage in the evidence, or each decision. Returns the exit code, or throws.
int report(const Options& options);

}  // namespace holdfast::report
