#pragma once

#include <string>

#include "rules/rules.hpp"

namespace holdfast::authoring {

/// Prints what the rules would refuse, rewrite or leave unclassified in an access log. Its memory
/// does not grow with the log. Returns the exit code, or throws.
int explain_log(const rules::Rules& rules, const std::string& file, bool as_json);

}  // namespace holdfast::authoring
