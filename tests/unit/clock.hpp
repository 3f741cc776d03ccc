#pragma once

#include "formats/units.hpp"

namespace holdfast::test {

/// Moves this program's clocks forward, so that no test has to wait for time to pass.
void skip_time(Duration length);

}  // namespace holdfast::test
