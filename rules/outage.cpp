#include "rules/outage.hpp"

#include <algorithm>

#include "rules/answer.hpp"

namespace holdfast::rules {

Health health_from(int status) {
  if (status / 100 == 2) return Health::well;
  return status_failure(status, "").may_be_outage() ? Health::failing : Health::cannot_tell;
}

bool needs_probe(const CannotDetermine& failure) {
  return !failure.is_outage() && (failure.may_be_outage() || failure.fault == Fault::undefined);
}

Finding weigh(CannotDetermine& failure, Health health, bool was_crowded) {
  if (failure.fault == Fault::undefined && health == Health::failing) {
    failure = CannotDetermine::outage(cause::not_ready, Fault::lasting,
                                      "the result is undefined, and the PDP fails its probe");
  }
  if (failure.is_outage()) return Finding::outage;
  if (!failure.may_be_outage()) return Finding::answered;
  if (health == Health::failing) return Finding::outage;
  return health != Health::not_asked && !was_crowded ? Finding::failed : Finding::inconclusive;
}

void RecentCallers::note(CallerId caller, bool failed, Instant now) {
  auto place = std::ranges::find(callers_, caller, &Caller::id);
  if (place == callers_.end()) {
    place = std::ranges::min_element(callers_, {}, &Caller::asked);
    const bool is_free = place != callers_.end() && place->asked <= now - window_;
    if (!is_free && callers_.size() < most) place = callers_.emplace(callers_.end());
  }
  *place = {caller, now, failed};
}

bool RecentCallers::many_are_failing(Instant now) const {
  std::size_t recent = 0;
  std::size_t failing = 0;
  for (const Caller& caller : callers_) {
    if (caller.asked <= now - window_) continue;
    ++recent;
    failing += caller.failed ? 1 : 0;
  }
  return failing >= minimum_ &&
         static_cast<double>(failing) >= ratio_ * static_cast<double>(recent);
}

}  // namespace holdfast::rules
