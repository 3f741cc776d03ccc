#pragma once

#include <string>

#include "proxy/tools/authoring/rehearsal.hpp"

namespace holdfast::authoring {

struct DrillOptions {
  std::string rules_file;
  bool json = false;
};

/// Prints every operation under every scenario. The exit code is 1 if any result is a fault.
int drill(const DrillOptions& options);

/// What is wrong with a result, judged only by what the stand-ins did and saw; empty if nothing is.
std::string_view fault_in(const Observed& observed, const Scenario& scenario,
                          const rules::OutageRule& rule);

}  // namespace holdfast::authoring
