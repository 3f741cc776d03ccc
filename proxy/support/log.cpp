#include "proxy/support/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <thread>

#include "formats/text.hpp"

namespace holdfast::log {
namespace {

struct Log {
  static constexpr std::size_t queued_lines = 256;

  Log() { logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc); }

  std::shared_ptr<spdlog::details::thread_pool> writer =
      std::make_shared<spdlog::details::thread_pool>(queued_lines, 1);
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::async_logger>(
      "holdfast", std::make_shared<spdlog::sinks::stderr_sink_mt>(), writer,
      spdlog::async_overflow_policy::overrun_oldest);
};

/// Never destroyed: that would wait for the writer, which a stuck stderr can hold for ever.
Log& the_log() {
  static Log* const log = new Log();
  return *log;
}

}  // namespace

void write(Level level, std::string_view message) {
  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  the_log().logger->log(levels.at(static_cast<std::size_t>(level)), text::printable(message));
}

void silence() {
  the_log().logger->set_level(spdlog::level::off);
}

void flush() {
  constexpr int most_waits = 1000;
  // Once this last entry has left the queue, every line before it has been written.
  the_log().logger->flush();
  for (int waits = 0; waits < most_waits && the_log().writer->queue_size() > 0; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace holdfast::log
