#include "proxy/pdp/availability.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::pdp {

void Availability::note_decision() {
  if (settled_) return;
  const std::scoped_lock lock(mutex_);
  failures_in_a_row_ = 0;
  signs_.decided = true;
  settled_ = true;
}

void Availability::note_failure(const rules::CannotDetermine& failure, bool circuit_is_open) {
  if (!failure.pdp_is_unwell()) return;
  const std::scoped_lock lock(mutex_);
  settled_ = false;
  failures_in_a_row_ = std::min(failures_in_a_row_ + 1, failures_that_count);
  if (failures_in_a_row_ < failures_that_count && !circuit_is_open) return;
  signs_.add_later({.failure = failure.cause});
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
