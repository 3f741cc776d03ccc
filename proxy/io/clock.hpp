#pragma once

#include "formats/units.hpp"

/// The only place that reads a clock.
namespace holdfast::io {

Instant now();
WallTime wall_time();

}  // namespace holdfast::io
