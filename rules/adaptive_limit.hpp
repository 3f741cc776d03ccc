#pragma once

#include <cstddef>
#include <optional>

#include "formats/units.hpp"

namespace holdfast::rules {

struct LimitSettings {
  std::size_t floor = 4;
  std::size_t ceiling = 1024;
  Duration attempt_timeout = std::chrono::milliseconds(800);
};

/// How many questions the PDP can take at once, judged by how long its answers take.
///
/// It works in rounds of about `value()` answers. The limit grows while questions are waiting and
/// the mean time stays near the PDP's own, and shrinks when the mean is well above that. A PDP that
/// is slow by nature is therefore not held back, and one that is slowed by our questions is.
class AdaptiveLimit {
 public:
  struct Attempt {
    Instant sent;
    Instant ended;
    bool timed_out = false;
  };

  explicit AdaptiveLimit(const LimitSettings& settings);

  /// It can pass the ceiling, so that the part of it which one caller may use can reach that.
  [[nodiscard]] std::size_t value() const { return value_; }
  [[nodiscard]] Instant last_answer() const { return last_answer_; }

  /// `in_flight` includes this attempt.
  void observe(const Attempt& attempt, std::size_t in_flight, bool others_wait);

 private:
  using Seconds = std::chrono::duration<double>;

  struct Round {
    Instant began;
    /// These three are about attempts that were sent in this round.
    std::size_t attempts = 0;
    Seconds total{0};
    Seconds quickest = Seconds::max();
    /// These two are about all attempts. `occupied` is their time in flight during the round.
    std::size_t endings = 0;
    Seconds occupied{0};
    std::size_t most_in_flight = 0;
    bool had_timeout = false;
    bool had_queue = false;
  };

  void end_round(Instant now);
  Seconds target(Seconds mean, Instant now);
  void set(double value, Instant now);

  LimitSettings settings_;
  std::size_t initial_;
  std::size_t value_;
  Round round_;
  /// The mean time of an answer when our own questions do not slow the PDP.
  std::optional<Seconds> baseline_;
  Instant last_answer_;
  Instant last_ending_;
  Instant cautious_until_;
};

}  // namespace holdfast::rules
