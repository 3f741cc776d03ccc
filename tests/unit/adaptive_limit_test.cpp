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
        limit.observe({now, now + taken, taken == settings.attempt_timeout}, sent, true);
      now += taken;
    }
    return taken;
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
  for (int i = 0; i < 1000; ++i, now += 10ms) limit.observe({now, now + 10ms}, limit.value(), true);
  EXPECT_LT(limit.value(), initial / 2);
}

TEST_F(AdaptiveLimitTest, OneTimeoutInACrowdEndsTheCrowdingForAWhile) {
  for (int i = 0; i < 20; ++i, now += 1s) limit.observe({now, now + 5ms}, 1, false);
  saturate(1, 5ms);
  const std::size_t usual = limit.value();
  ASSERT_GE(usual, 2 * settings.floor);
  limit.observe({now - settings.attempt_timeout, now, true}, usual, true);
  saturate(1, 5ms);
  EXPECT_LE(limit.value(), settings.floor + 2);
  now += 1min;
  saturate(1, 5ms);
  EXPECT_GE(limit.value(), usual);
}

TEST_F(AdaptiveLimitTest, OneTimeoutInACrowdDoesNotHoldBackAPdpWithRoom) {
  saturate(200, 20ms);
  limit.observe({now - settings.attempt_timeout, now, true}, limit.value(), true);
  saturate(200, 20ms);
  EXPECT_GE(limit.value(), 200);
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

TEST_F(AdaptiveLimitTest, ALimitThatIsNotUsedDoesNotStayHigh) {
  const std::size_t initial = limit.value();
  saturate(10000, 5ms);
  for (int i = 0; i < 20; ++i, now += 1s) limit.observe({now, now + 5ms}, 1, false);
  EXPECT_EQ(limit.value(), initial);
}

}  // namespace
}  // namespace holdfast::rules
