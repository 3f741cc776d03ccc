#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace holdfast::metrics {

/// Durations in fixed buckets. Its owner does the locking.
struct Histogram {
  static constexpr std::array bounds{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                     0.1,    0.25,  0.5,    1.0,   2.5,  5.0,   10.0};

  void observe(std::chrono::duration<double> elapsed) {
    const double seconds = elapsed.count();
    ++counts.at(
        static_cast<std::size_t>(std::ranges::lower_bound(bounds, seconds) - bounds.begin()));
    sum += seconds;
  }

  void add(const Histogram& other) {
    std::ranges::transform(counts, other.counts, counts.begin(), std::plus());
    sum += other.sum;
  }

  /// Not cumulative. The last is for all that exceed the bounds.
  std::array<std::uint64_t, bounds.size() + 1> counts{};
  double sum = 0;
};

}  // namespace holdfast::metrics
