#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace holdfast::report {

struct Range {
  [[nodiscard]] std::int64_t size() const { return last - first + 1; }

  std::int64_t first;
  std::int64_t last;
};

/// A set of positive numbers, whose memory grows with its holes and not with its size.
class Ranges {
 public:
  /// False if it was there already.
  bool insert(std::int64_t number) {
    const auto next = last_by_first_.upper_bound(number);
    auto before = next == last_by_first_.begin() ? last_by_first_.end() : std::prev(next);
    if (before != last_by_first_.end() && before->second >= number) return false;
    if (before == last_by_first_.end() || before->second != number - 1)
      before = last_by_first_.emplace_hint(next, number, number);
    before->second = number;
    if (next != last_by_first_.end() && next->first - 1 == number) {
      before->second = next->second;
      last_by_first_.erase(next);
    }
    return true;
  }

  /// What is absent between 1 and its greatest.
  [[nodiscard]] std::vector<Range> holes() const {
    std::vector<Range> found;
    std::int64_t seen = 0;
    for (const auto& [first, last] : last_by_first_) {
      if (first - 1 > seen) found.push_back({seen + 1, first - 1});
      seen = last;
    }
    return found;
  }

 private:
  std::map<std::int64_t, std::int64_t> last_by_first_;
};

}  // namespace holdfast::report
