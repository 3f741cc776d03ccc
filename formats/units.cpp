#include "formats/units.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "formats/problems.hpp"
#include "formats/text.hpp"

namespace holdfast::formats {
namespace {

struct Unit {
  std::string_view spellings;
  double factor;
};

constexpr double day = 86'400'000;
constexpr double longest_duration = 3650 * day;
constexpr std::array time_units{
    Unit{"ms,msec,millisecond,milliseconds", 1},
    Unit{"s,sec,secs,second,seconds", 1000},
    Unit{"m,min,mins,minute,minutes", 60'000},
    Unit{"h,hr,hrs,hour,hours", 3'600'000},
    Unit{"d,day,days", day},
    Unit{"w,week,weeks", 7 * day},
};

constexpr double largest_size = 0x1p40;
constexpr std::array size_units{
    Unit{"b,byte,bytes", 1}, Unit{"kib,ki", 0x1p10}, Unit{"mib,mi", 0x1p20}, Unit{"gib,gi", 0x1p30},
    Unit{"kb", 1e3},         Unit{"mb", 1e6},        Unit{"gb", 1e9},
};

template <class Predicate>
std::string_view take_while(std::string_view& rest, Predicate wanted) {
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(rest, wanted) - rest.begin());
  const std::string_view taken = rest.substr(0, size);
  rest = text::trimmed(rest.substr(size));
  return taken;
}

/// Removes one number and its unit from the front of `rest`, and returns their product.
std::optional<double> take_quantity(std::string_view& rest, std::span<const Unit> units) {
  const std::optional<double> number = text::to_number<double>(
      take_while(rest, [](char c) { return text::is_digit(c) || c == '.'; }));
  const std::string name = text::lowered(take_while(rest, text::is_letter));
  for (const Unit& unit : units) {
    if (number && std::ranges::count(text::list_items(unit.spellings), name) != 0) {
      return *number * unit.factor;
    }
  }
  return std::nullopt;
}

}  // namespace

Duration parse_duration(std::string_view written) {
  if (text::to_number<double>(written) && text::is_digit(written.back())) {
    throw BadValue(
        fmt::format("'{0}' has no unit; write {0}ms, {0}s, {0}m, {0}h or {0}d", written));
  }
  double total = 0;
  std::string_view rest = written;
  do {
    const std::optional<double> part = take_quantity(rest, time_units);
    if (!part) {
      throw BadValue(
          fmt::format("'{}' is not a duration; write one like 800ms, 1.5s, 1h30m or 7d", written));
    }
    total += *part;
  } while (!rest.empty());
  if (total > longest_duration) throw BadValue(fmt::format("'{}' is over ten years", written));
  return Duration(std::llround(total));
}

std::string in_seconds(Duration duration) {
  return fmt::format("{:.3f}", std::chrono::duration<double>(duration).count());
}

std::string roughly(Duration duration) {
  using Unit = std::pair<char, std::int64_t>;
  std::int64_t left = std::chrono::round<std::chrono::seconds>(duration).count();
  std::string out;
  for (const auto& [letter, seconds] :
       {Unit{'d', 86'400}, Unit{'h', 3600}, Unit{'m', 60}, Unit{'s', 1}}) {
    const bool is_second_unit = !out.empty();
    if (left >= seconds) out += fmt::format("{}{}", left / seconds, letter);
    if (is_second_unit) break;
    left %= seconds;
  }
  return out.empty() ? "0s" : out;
}

std::size_t parse_size(std::string_view written) {
  std::optional<double> bytes;
  std::string_view rest = written;
  if (std::ranges::all_of(written, text::is_digit)) {
    bytes = text::to_number<double>(written);
    rest = {};
  } else {
    bytes = take_quantity(rest, size_units);
  }
  if (!bytes || !rest.empty()) {
    throw BadValue(fmt::format("'{}' is not a size; write one like 512B, 32KiB or 1MiB", written));
  }
  if (*bytes > largest_size) throw BadValue(fmt::format("'{}' is over 1024GiB", written));
  return static_cast<std::size_t>(*bytes);
}

}  // namespace holdfast::formats
