#include "proxy/support/clock.hpp"

#include <ctime>

namespace holdfast::support {

Instant now() {
  timespec time{};
  static_cast<void>(::clock_gettime(CLOCK_BOOTTIME, &time));
  return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

WallTime wall_time() {
  return std::chrono::system_clock::now();
}

}  // namespace holdfast::support
