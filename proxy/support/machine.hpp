#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace holdfast::support {

/// The CPUs that this process can keep busy: its affinity mask, capped by its cgroup's quota.
std::size_t usable_cpus();

/// The tightest cgroup CPU quota, rounded up, under a root that holds `proc` and `sys`.
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root);

/// The soft limit on open files.
std::size_t descriptor_limit();
/// Raises it to the hard one, and returns it.
std::size_t raise_descriptor_limit();

/// Opens /dev/null, for reading only, in place of any of stdin, stdout and stderr that is closed.
/// The next file or socket would otherwise get its number, and all that is written there.
void plug_standard_descriptors();

/// Makes malloc give large blocks back when they are freed, so that limits on what is held also
/// bound what is resident.
void return_large_blocks();

}  // namespace holdfast::support
