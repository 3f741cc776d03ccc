#include "proxy/support/machine.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "formats/text.hpp"
#include "formats/units.hpp"

namespace holdfast::support {
namespace {

namespace fs = std::filesystem;

/// cgroup v2 keeps both numbers in one file and v1 in two. "max" and -1 mean no quota.
std::optional<std::size_t> quota_in(const fs::path& group) {
  long quota = 0;
  long period = 0;
  if (std::ifstream both(group / "cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

}  // namespace

std::optional<std::size_t> cpu_quota(const fs::path& root) {
  std::optional<std::size_t> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    std::string_view rest = line;
    text::take_until(rest, ':');
    const std::string_view controllers = text::take_until(rest, ':');
    if (!controllers.empty() && std::ranges::count(text::list_items(controllers), "cpu") == 0) {
      continue;
    }
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (fs::path group = fs::path(rest).relative_path();; group = group.parent_path()) {
      const std::optional<std::size_t> quota = quota_in(mount / group);
      if (quota && (!tightest || quota < tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

std::size_t usable_cpus() {
  cpu_set_t mask{};
  const auto allowed = static_cast<std::size_t>(
      ::sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1);
  return std::min(allowed, cpu_quota("/").value_or(allowed));
}

void plug_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0 && ::open("/dev/null", O_RDONLY) != descriptor)
      std::_Exit(EXIT_FAILURE);
  }
}

// Left alone, glibc raises both thresholds to the largest block that it has seen.
void return_large_blocks() {
  // NOLINTBEGIN(concurrency-mt-unsafe): it is called before any thread starts.
  ::mallopt(M_MMAP_THRESHOLD, 192 * kibibyte);
  ::mallopt(M_TRIM_THRESHOLD, 2 * mebibyte);
  // NOLINTEND(concurrency-mt-unsafe)
}

std::size_t descriptor_limit() {
  constexpr rlim_t plenty = 1U << 30U;
  rlimit limit{.rlim_cur = plenty, .rlim_max = plenty};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::min(limit.rlim_cur, plenty);
}

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t before = limit.rlim_cur;
  limit.rlim_cur = limit.rlim_max;
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : before;
}

}  // namespace holdfast::support
