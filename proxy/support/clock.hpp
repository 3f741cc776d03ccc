#pragma once

#include "formats/units.hpp"

namespace holdfast::support {

/// Since boot. Nobody can set it, and it runs on while the machine sleeps, so a permit or a
/// snapshot ages then too.
Instant now();
WallTime wall_time();

}  // namespace holdfast::support
