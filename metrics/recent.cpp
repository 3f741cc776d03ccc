#include "metrics/recent.hpp"

#include <algorithm>

namespace holdfast::metrics {

void Recent::Tally::add(const Tally& other) {
  std::ranges::transform(results, other.results, results.begin(), std::plus());
  for (const auto& [cause, count] : other.causes) causes[cause] += count;
}

void Recent::count(rules::ResultName result, rules::Disposition disposition, std::string_view cause,
                   Instant now) {
  constexpr std::chrono::seconds slice_length{5};
  if (slices_.empty() || now >= slices_.back().began + slice_length) {
    std::erase_if(slices_, [&](const Slice& slice) { return now >= slice.began + length; });
    slices_.push_back({now, {}});
  }
  Tally& tally = slices_.back().tally;
  ++tally.results.at(static_cast<std::size_t>(result));
  latest_ = {now, cause.empty() ? std::nullopt : std::optional(disposition)};
  if (cause.empty()) return;
  auto known = tally.causes.find(cause);
  if (known == tally.causes.end()) known = tally.causes.emplace(cause, 0).first;
  ++known->second;
}

void Recent::add(const Recent& other) {
  slices_.insert(slices_.end(), other.slices_.begin(), other.slices_.end());
  if (other.latest_.time > latest_.time) latest_ = other.latest_;
}

Recent::Tally Recent::tally(Instant now) const {
  Tally sum;
  for (const Slice& slice : slices_) {
    if (now < slice.began + length) sum.add(slice.tally);
  }
  return sum;
}

}  // namespace holdfast::metrics
