#pragma once

#include <string>

namespace holdfast::support {

/// The host's name and a random suffix: it tells this run of the process from every other.
const std::string& instance_name();

}  // namespace holdfast::support
