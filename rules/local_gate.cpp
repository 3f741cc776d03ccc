#include "rules/local_gate.hpp"

namespace holdfast::rules {

std::variant<GatePass, std::string_view> GatePass::request(const LocalBounds& bounds,
                                                           const CannotDetermine& outage,
                                                           const SnapshotFacts* snapshot,
                                                           Instant now) {
  if (!outage.pdp_is_unwell()) return bound::cause;
  if (snapshot == nullptr) return bound::verified;
  if (snapshot->revision < bounds.minimum_policy_revision) return bound::revision;
  const std::optional<Duration> age = snapshot->age;
  if (!age || *age > bounds.max_policy_age) return bound::age;
  return GatePass(*snapshot, now + (bounds.max_policy_age - *age));
}

}  // namespace holdfast::rules
