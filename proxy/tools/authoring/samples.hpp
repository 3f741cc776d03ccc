#pragma once

#include <string>
#include <vector>

#include "rules/rules.hpp"

namespace holdfast::authoring {

/// A request that reaches one operation and has all that its rule asks for.
struct Sample {
  const rules::Operation* operation = nullptr;
  /// Empty if other routes take every request that was tried.
  std::string method;
  std::string target;
  std::string content_type;
  std::string body;
};

/// One for each protected operation, and last for `unclassified` if any request can be that.
std::vector<Sample> samples_for(const rules::Rules& rules);

}  // namespace holdfast::authoring
