#pragma once

namespace holdfast::cli {

/// Returns the exit code: 0 for success, 1 for a failed check or action, 2 for wrong usage.
int execute(int argument_count, const char* const* arguments);

}  // namespace holdfast::cli
