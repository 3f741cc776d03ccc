#include "rules/adaptive_limit.hpp"

#include <algorithm>
#include <cmath>

namespace holdfast::rules {
namespace {

/// Until more is known, the PDP is taken to need this long for each question, one after another.
constexpr Duration assumed_cost{25};
/// Answers may always take this much longer than the baseline, so that noise does not cut the
/// limit.
constexpr Duration tolerated_delay{50};
/// A crowded OPA answers most questions quickly and leaves a few waiting for a second or more,
/// which the mean hardly shows. So after a timeout in a crowd, no such delay is tolerated for this
/// long.
constexpr std::chrono::seconds time_of_caution{30};
constexpr std::size_t shortest_round = 8;

}  // namespace

AdaptiveLimit::AdaptiveLimit(const LimitSettings& settings)
    : settings_(settings),
      initial_(std::max<std::size_t>(settings.floor, settings.attempt_timeout / assumed_cost)),
      value_(initial_) {
  set(static_cast<double>(initial_), Instant());
}

void AdaptiveLimit::observe(const Attempt& attempt, std::size_t in_flight, bool others_wait) {
  if (!attempt.timed_out) last_answer_ = attempt.ended;
  // Nothing has come back for a whole attempt, so there is no round to wait for.
  if (attempt.timed_out && others_wait && last_answer_ < attempt.sent) return set(0, attempt.ended);
  if (attempt.timed_out && others_wait) cautious_until_ = attempt.ended + time_of_caution;
  const Seconds taken = attempt.ended - attempt.sent;
  ++round_.endings;
  round_.occupied +=
      in_flight * std::clamp<Seconds>(attempt.ended - last_ending_, Seconds(0), taken);
  last_ending_ = std::max(last_ending_, attempt.ended);
  if (attempt.sent < round_.began) return;
  ++round_.attempts;
  round_.total += taken;
  round_.quickest = std::min(round_.quickest, taken);
  round_.most_in_flight = std::max(round_.most_in_flight, in_flight);
  round_.had_timeout = round_.had_timeout || attempt.timed_out;
  round_.had_queue = round_.had_queue || others_wait;
  if (round_.attempts >= std::max(round_.most_in_flight, shortest_round)) end_round(attempt.ended);
}

void AdaptiveLimit::end_round(Instant now) {
  // A busy OPA answers some questions at once and leaves others waiting. The second figure, by
  // Little's law, counts those too.
  const Seconds mean = std::max<Seconds>(
      {round_.total / round_.attempts, round_.occupied / round_.endings, Seconds(1e-6)});
  const double change = std::clamp(target(mean, now) / mean, 0.5, 2.0);
  const auto limit = static_cast<double>(value_);
  if (!round_.had_queue && 2 * round_.most_in_flight < value_) {
    // A limit that is not being used is not being tested, so it must not stay high.
    set(static_cast<double>(std::max(initial_, 2 * round_.most_in_flight)), now);
  } else if (change < 1) {
    set(std::floor(limit * change), now);
  } else {
    set(round_.had_queue ? std::ceil(limit * change) : limit, now);
  }
}

AdaptiveLimit::Seconds AdaptiveLimit::target(Seconds mean, Instant now) {
  if (!round_.had_timeout) {
    // With so few in flight, a slow answer is the PDP's own pace.
    if (round_.most_in_flight <= settings_.floor) baseline_ = mean;
    // The first round may be a crowd already.
    if (!baseline_) baseline_ = round_.quickest;
    baseline_ = std::min(*baseline_, (3 * *baseline_ + mean) / 4);
  }
  const Seconds baseline = baseline_.value_or(Seconds(0));
  const Seconds room = (settings_.attempt_timeout - baseline) / 2;
  const Duration tolerated = now < cautious_until_ ? Duration(0) : tolerated_delay;
  return baseline + std::min(room, std::max<Seconds>(baseline / 4, tolerated));
}

void AdaptiveLimit::set(double value, Instant now) {
  value_ =
      std::max(std::min(static_cast<std::size_t>(value), 2 * settings_.ceiling), settings_.floor);
  round_ = {.began = now};
}

}  // namespace holdfast::rules
