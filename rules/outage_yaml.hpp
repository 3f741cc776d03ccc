#pragma once

#include "formats/yaml.hpp"
#include "rules/rules_yaml.hpp"

namespace holdfast::rules {

/// Reads an operation's `outage`. A bound is never defaulted.
OutageRule read_outage(const yaml::Value& value, const Deployment& deployment,
                       const std::vector<EscalationAuthority>& authorities);

}  // namespace holdfast::rules
