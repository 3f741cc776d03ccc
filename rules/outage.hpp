#pragma once

#include <cstdint>
#include <vector>

#include "formats/units.hpp"
#include "rules/cause.hpp"

/// Tells an outage from a request that fails by itself.
namespace holdfast::rules {

/// What the probe found.
enum class Health : std::uint8_t {
  well,
  failing,
  /// There is no probe, or its answer is not about health.
  cannot_tell,
  /// It was not needed, or this process could not send it.
  not_asked,
};

/// `status` is that of the probe's answer.
Health health_from(int status);

/// What one question shows about the PDP.
enum class Finding : std::uint8_t {
  /// It answered, with a decision or with an error of the policy's.
  answered,
  /// This question failed, and the probe did not. It is an outage only if other callers'
  /// questions fail too.
  failed,
  /// The same, but this process may be the reason, so it says nothing about this caller.
  inconclusive,
  outage,
};

bool needs_probe(const CannotDetermine& failure);

/// `was_crowded` means that it timed out among more questions than the PDP can take. An undefined
/// result becomes `pdp.not-ready` here.
Finding weigh(CannotDetermine& failure, Health health, bool was_crowded);

/// A digest of the subject, or else of the client's address.
using CallerId = std::uint64_t;

/// Whether each of one operation's latest callers failed the last time that it asked.
class RecentCallers {
 public:
  RecentCallers(std::size_t minimum, double ratio, Duration window)
      : minimum_(minimum), ratio_(ratio), window_(window) {}

  void note(CallerId caller, bool failed, Instant now);
  [[nodiscard]] bool many_are_failing(Instant now) const;
  void clear() { callers_.clear(); }

  /// Beyond this, the one that asked longest ago is forgotten.
  static constexpr std::size_t most = 256;

 private:
  struct Caller {
    CallerId id;
    Instant asked;
    bool failed;
  };

  std::size_t minimum_;
  double ratio_;
  Duration window_;
  std::vector<Caller> callers_;
};

}  // namespace holdfast::rules
