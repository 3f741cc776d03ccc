#include "proxy/pdp/availability.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::pdp {

void Availability::note_decision(Instant time) {
  last_decision_.store(time, std::memory_order_relaxed);
  if (settled_) return;
  const std::scoped_lock lock(mutex_);
  recover();
  signs_.decided = true;
  settled_ = true;
}

void Availability::note_outage(std::string_view cause, Extent extent, bool circuit_is_open) {
  const std::scoped_lock lock(mutex_);
  settled_ = false;
  extent_ = extent;
  if (extent != Extent::one_operation) is_up_ = false;
  failures_in_a_row_ = std::min(failures_in_a_row_ + 1, failures_that_count);
  if (failures_in_a_row_ < failures_that_count && !circuit_is_open) return;
  signs_.add_later(
      {.failure = std::string(cause), .probe_failed = extent == Extent::seen_by_probe});
}

void Availability::note_probe_passed() {
  const std::scoped_lock lock(mutex_);
  signs_.probe_passed = true;
  if (extent_ == Extent::seen_by_probe) recover();
}

void Availability::recover() {
  failures_in_a_row_ = 0;
  if (!is_up_.exchange(true)) up_since_ = support::now();
}

void Availability::note_refusal() {
  if (!refused_) refused_ = true;
}

bool Availability::is_deciding_others() const {
  const std::scoped_lock lock(mutex_);
  return failures_in_a_row_ <= 1;
}

rules::Signs Availability::take_signs() {
  const std::scoped_lock lock(mutex_);
  settled_ = false;
  signs_.refused = refused_.exchange(false);
  return std::exchange(signs_, {});
}

}  // namespace holdfast::pdp
