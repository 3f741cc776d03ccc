#include "formats/timestamp.hpp"

#include <fmt/chrono.h>

namespace holdfast::formats {

void append_timestamp(std::string& out, WallTime time) {
  // Many records share each millisecond's text under load.
  thread_local std::chrono::sys_time<Duration> written_for = std::chrono::sys_time<Duration>::min();
  thread_local std::string written;
  if (const auto moment = std::chrono::floor<Duration>(time); moment != written_for) {
    written =
        fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(moment)),
                    moment.time_since_epoch().count() % 1000);
    written_for = moment;
  }
  out += written;
}

}  // namespace holdfast::formats
