#include "proxy/cli/drain.hpp"

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "proxy/support/descriptor.hpp"

namespace holdfast::cli {

int drain(int process, bool json) {
  // The signal would end almost any other program.
  std::error_code ignored;
  if (!std::filesystem::equivalent(fmt::format("/proc/{}/exe", process), "/proc/self/exe",
                                   ignored)) {
    throw std::runtime_error(fmt::format(
        "process {} is not this holdfast, run by this user; give its id with --pid", process));
  }
  if (::kill(process, SIGUSR1) != 0) support::throw_errno("cannot signal it");
  if (json) {
    fmt::print("{{\"draining\":{}}}\n", process);
  } else {
    fmt::print("Process {} starts no more replays or approvals.\n", process);
  }
  return 0;
}

}  // namespace holdfast::cli
