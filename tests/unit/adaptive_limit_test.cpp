#include "rules/adaptive_limit.hpp"

#include <gtest/gtest.h>

namespace holdfast::rules {
namespace {

using namespace std::chrono_literals;

struct AdaptiveLimitTest : testing::Test {
  /// Keeps the limit full, at a PDP that works on `cores` questions at once for `cost` each.
  /// Returns how long the last answers took.
  Duration saturate(std::size_t cores, Duration cost) {
    Duration taken{0};
    for (int wave = 0; wave < 100; ++wave) {
      const std::size_t sent = std::min(limit.value(), settings.ceiling);
      taken = std::min<Duration>(cost * std::max(sent, cores) / cores, settings.attempt_timeout);
      for (std::size_t i = 0; i < sent; ++i)
        limit.observe({now, now + taken, taken == settings.attempt_timeout}, sent, 1);
      now += taken;
    }
    return taken;
  }

  /// The same for a fixed number of callers. `time_for` takes how many are in flight.
  void serve(std::size_t callers, const auto& time_for) {
    for (int wave = 0; wave < 100; ++wave) {
      const std::size_t sent = std::min(limit.value(), callers);
      const std::chrono::microseconds taken = time_for(sent);
      for (std::size_t i = 0; i < sent; ++i)
        limit.observe({now, now + taken}, sent, callers - sent);
      now += taken;
    }
  }

  LimitSettings settings;
  AdaptiveLimit limit{settings};
  Instant now{1h};
};

TEST_F(AdaptiveLimitTest, KeepsABusyPdpWorkingAndWellInsideTheTimeout) {
  EXPECT_LT(saturate(2, 10ms), settings.attempt_timeout / 2);
  EXPECT_GE(limit.value(), 2);
}

TEST_F(AdaptiveLimitTest, IsNotMisledByAPdpThatAnswersTheNewestQuestionFirst) {
  const std::size_t initial = limit.value();
  for (int i = 0; i < 1000; ++i, now += 10ms) limit.observe({now, now + 10ms}, limit.value(), 1);
  EXPECT_LT(limit.value(), initial / 2);
}

TEST_F(AdaptiveLimitTest, DoesNotHoldBackAPdpThatIsOnlyFarAway) {
  saturate(10000, 300ms);
  EXPECT_GE(limit.value(), settings.ceiling);
}

TEST_F(AdaptiveLimitTest, FollowsAPdpThatLosesCapacityAndRegainsIt) {
  saturate(200, 20ms);
  EXPECT_GE(limit.value(), 200);
  EXPECT_LT(saturate(1, 20ms), settings.attempt_timeout / 2);
  saturate(200, 20ms);
  EXPECT_GE(limit.value(), 200);
}

TEST_F(AdaptiveLimitTest, ACrowdWaitsHereAndNotInAQuickPdp) {
  serve(64, [](std::size_t sent) { return sent * 200us; });
  EXPECT_LE(limit.value(), 20);
  EXPECT_GE(limit.value(), 12);
}

TEST_F(AdaptiveLimitTest, AQuickPdpThatMovesAwayIsNotHeldBack) {
  serve(200, [](std::size_t /*sent*/) { return 5ms; });
  EXPECT_GE(limit.value(), 200);
  serve(200, [](std::size_t /*sent*/) { return 9ms; });
  EXPECT_GE(limit.value(), 200);
}

TEST_F(AdaptiveLimitTest, APdpWhosePaceVariesIsNotHeldBack) {
  int waves = 0;
  serve(200, [&](std::size_t /*sent*/) { return ++waves % 3 == 0 ? 2ms : 20ms; });
  EXPECT_GE(limit.value(), 200);
}

TEST_F(AdaptiveLimitTest, ALimitThatIsNotUsedDoesNotStayHigh) {
  const std::size_t initial = limit.value();
  saturate(10000, 5ms);
  for (int i = 0; i < 20; ++i, now += 1s) limit.observe({now, now + 5ms}, 1, 0);
  EXPECT_EQ(limit.value(), initial);
}

}  // namespace
}  // namespace holdfast::rules
