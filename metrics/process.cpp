#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "metrics/names.hpp"

namespace holdfast::metrics {
namespace {

constexpr Metric cpu{"process_cpu_seconds_total", counter, "User and system CPU time used."};
constexpr Metric resident{"process_resident_memory_bytes", gauge, "Resident memory."};
constexpr Metric mapped{"process_virtual_memory_bytes", gauge, "Virtual memory."};
constexpr Metric open_descriptors{"process_open_fds", gauge, "Open file descriptors."};
constexpr Metric descriptor_limit{"process_max_fds", gauge, "The limit on file descriptors."};
constexpr Metric start_time{"process_start_time_seconds", gauge, "When the process started."};

const std::chrono::duration<double> started = std::chrono::system_clock::now().time_since_epoch();

double seconds(timeval time) {
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
}

}  // namespace

void Page::add_process() {
  add(start_time, started.count());
  if (rusage usage{}; ::getrusage(RUSAGE_SELF, &usage) == 0) {
    add(cpu, seconds(usage.ru_utime) + seconds(usage.ru_stime));
  }
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0)
    add(descriptor_limit, limit.rlim_cur);

  // What needs a descriptor to read is left out when there is none to spare.
  const auto page_size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  std::uint64_t mapped_pages = 0;
  std::uint64_t resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages) {
    add(mapped, mapped_pages * page_size);
    add(resident, resident_pages * page_size);
  }
  std::error_code error;
  if (const std::filesystem::directory_iterator listing("/proc/self/fd", error); !error) {
    // One of the entries is the listing's own.
    add(open_descriptors, static_cast<double>(std::distance(listing, {}) - 1));
  }
}

}  // namespace holdfast::metrics
