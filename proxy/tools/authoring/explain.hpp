#pragma once

#include <string>

namespace holdfast::authoring {

struct ExplainOptions {
  std::string rules_file;
  std::string method;
  std::string target;
  bool authzen = false;
  bool json = false;
};

/// Prints what the rules make of one request. The exit code is 1 if they refuse it unasked.
int explain(const ExplainOptions& options);

}  // namespace holdfast::authoring
