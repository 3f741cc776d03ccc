// These definitions keep the real clock out of the unit tests.
#include "tests/unit/clock.hpp"

#include <atomic>

#include "proxy/support/clock.hpp"

namespace holdfast {
namespace {

std::atomic<Duration> skipped{Duration(0)};

}  // namespace

void test::skip_time(Duration length) {
  skipped = skipped.load() + length;
}

Instant support::now() {
  return Instant(std::chrono::steady_clock::now().time_since_epoch()) + skipped.load();
}

WallTime support::wall_time() {
  return std::chrono::system_clock::now() + skipped.load();
}

}  // namespace holdfast
