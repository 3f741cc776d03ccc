#pragma once

#include <string>

#include "formats/problems.hpp"
#include "rules/rules_yaml.hpp"

namespace holdfast::authoring {

/// Reads the file that `--rules` names, apart from any deployment. It opens nothing that the rules
/// name.
rules::Rules load_rules(const std::string& file, formats::Problems& problems,
                        const rules::Deployment& deployment = {});

/// What the rule does when there is no answer, as a phrase.
std::string describe(const rules::OutageRule& rule);

}  // namespace holdfast::authoring
