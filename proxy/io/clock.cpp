#include "proxy/io/clock.hpp"

namespace holdfast::io {

Instant now() {
  return std::chrono::steady_clock::now();
}

WallTime wall_time() {
  return std::chrono::system_clock::now();
}

}  // namespace holdfast::io
