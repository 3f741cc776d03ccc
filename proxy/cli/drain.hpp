#pragma once

namespace holdfast::cli {

/// Tells the Holdfast with this process id to start no more replays. Throws if it is not one.
int drain(int process, bool json);

}  // namespace holdfast::cli
