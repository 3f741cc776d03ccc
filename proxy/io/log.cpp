#include "proxy/io/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "formats/text.hpp"

namespace holdfast::log {
namespace {

spdlog::logger& logger() {
  constexpr std::size_t queued_lines = 256;
  static const auto writer = std::make_shared<spdlog::details::thread_pool>(queued_lines, 1);
  static const auto instance = [] {
    auto made = std::make_shared<spdlog::async_logger>(
        "holdfast", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
        spdlog::async_overflow_policy::overrun_oldest);
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *instance;
}

}  // namespace

void write(Level level, std::string_view message) {
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  logger().log(levels.at(static_cast<std::size_t>(level)), text::printable(message));
}

}  // namespace holdfast::log
