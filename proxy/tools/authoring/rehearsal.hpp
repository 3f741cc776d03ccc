#pragma once

#include <string>
#include <vector>

#include "proxy/tools/authoring/samples.hpp"
#include "proxy/tools/authoring/scenario.hpp"

namespace holdfast::authoring {

/// What came of one sample.
struct Observed {
  /// Zero if there was no response.
  int status = 0;
  std::string disposition;
  std::string cause;
  std::int64_t upstream_calls = 0;
  /// As the upstream was told it.
  std::string authority;
};

/// Sends each sample through the real gateway, with the PDP, the inputs, the snapshot and the
/// upstream all replaced by stand-ins of its own. Throws std::runtime_error.
std::vector<Observed> rehearse(const std::string& rules_file, const std::vector<Sample>& samples,
                               const Scenario& scenario);

}  // namespace holdfast::authoring
