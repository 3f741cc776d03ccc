#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace holdfast::support {

/// The CPUs that this process can keep busy: its affinity mask, capped by its cgroup's quota.
std::size_t usable_cpus();

/// The tightest cgroup CPU quota, rounded up, under a root that holds `proc` and `sys`.
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root);

/// Raises the soft limit on open files to the hard one, and returns it.
std::size_t raise_descriptor_limit();

}  // namespace holdfast::support
