#include "formats/spelling.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>
#include <vector>

#include "formats/text.hpp"

namespace holdfast::text {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (lower(c) == lower(to[i - 1]) ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> closest(std::string_view written,
                                        std::span<const std::string_view> options) {
  constexpr std::size_t longest_slip = 64;
  if (written.size() > longest_slip) return std::nullopt;
  std::optional<std::string_view> best;
  std::size_t best_distance = std::max<std::size_t>(2, written.size() / 3) + 1;
  for (const std::string_view option : options) {
    const std::size_t distance = edit_distance(written, option);
    if (distance < best_distance) {
      best = option;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggestion(std::string_view written, std::span<const std::string_view> options) {
  if (const auto best = closest(written, options)) return fmt::format("did you mean '{}'?", *best);
  return fmt::format("use one of: {}", fmt::join(options, ", "));
}

}  // namespace holdfast::text
