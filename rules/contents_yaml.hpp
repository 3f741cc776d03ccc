#pragma once

#include "formats/yaml.hpp"
#include "rules/rules_yaml.hpp"

namespace holdfast::rules {

/// Reads `send`, `record` and `max_body`, of an operation or of `defaults`. Each that is written
/// replaces all that `operation` had for that key.
void read_contents(const yaml::Mapping& keys, const Deployment& deployment, Operation& operation);

}  // namespace holdfast::rules
