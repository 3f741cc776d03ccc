#pragma once

#include "formats/yaml.hpp"
#include "rules/rules.hpp"

namespace holdfast::rules {

/// Reads the top-level keys that say how the service and its callers use HTTP.
void read_http_settings(const yaml::Mapping& keys, Rules& rules);

}  // namespace holdfast::rules
