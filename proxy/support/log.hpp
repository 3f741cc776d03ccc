#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>

/// One line to stderr for each call. Control characters are escaped, and a stuck stderr drops
/// lines instead of stopping the caller.
namespace holdfast::log {

enum class Level : std::uint8_t { info, warning, error };

void write(Level level, std::string_view message);

/// For a command that provokes failures on purpose.
void silence();

/// Waits for the lines to be written, but not for long.
void flush();

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace holdfast::log
