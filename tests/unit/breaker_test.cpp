#include "rules/breaker.hpp"

#include <gtest/gtest.h>

#include "rules/retry_budget.hpp"

namespace holdfast::rules {
namespace {

using namespace std::chrono_literals;

struct BreakerTest : testing::Test {
  void calls(int count, bool unwell) {
    for (int i = 0; i < count; ++i) breaker.record(breaker.admit(now).value(), unwell, now);
  }

  Breaker breaker{BreakerSettings()};
  Instant now{1h};
};

TEST_F(BreakerTest, OpensOnlyAtTheMinimumNumberOfCalls) {
  calls(9, true);
  EXPECT_EQ(breaker.state(), CircuitState::closed);
  calls(1, true);
  EXPECT_EQ(breaker.state(), CircuitState::open);
}

TEST_F(BreakerTest, OpensOnlyAtTheRatio) {
  calls(10, false);
  calls(9, true);
  EXPECT_EQ(breaker.state(), CircuitState::closed);
  calls(1, true);
  EXPECT_EQ(breaker.state(), CircuitState::open);
}

TEST_F(BreakerTest, ForgetsFailuresOutsideTheWindow) {
  calls(5, true);
  now += 5s;
  calls(4, true);
  now += 5s;
  calls(5, true);
  EXPECT_EQ(breaker.state(), CircuitState::closed);
  now += 4s;
  calls(1, true);
  EXPECT_EQ(breaker.state(), CircuitState::open);
}

TEST_F(BreakerTest, LetsOneProbeThroughAndFollowsIt) {
  calls(10, true);
  EXPECT_FALSE(breaker.admit(now + 4999ms));
  now += 5s;
  const Breaker::Ticket probe = breaker.admit(now).value();
  EXPECT_FALSE(breaker.admit(now + 1h));
  breaker.record(probe, true, now);
  EXPECT_FALSE(breaker.admit(now + 4999ms));
  now += 5s;
  calls(1, false);
  calls(9, true);
  EXPECT_EQ(breaker.state(), CircuitState::closed);
}

TEST_F(BreakerTest, IgnoresACallFromBeforeItOpened) {
  const Breaker::Ticket slow = breaker.admit(now).value();
  calls(10, true);
  ASSERT_TRUE(breaker.admit(now + 5s));
  breaker.record(slow, false, now + 5s);
  EXPECT_EQ(breaker.state(), CircuitState::half_open);
}

TEST_F(BreakerTest, AWithdrawnProbeMakesWayForAnother) {
  calls(10, true);
  breaker.withdraw(breaker.admit(now + 5s).value());
  EXPECT_TRUE(breaker.admit(now + 5s));
}

TEST(RetryBudget, IsAFloorPlusAFifthOfRecentCalls) {
  RetryBudget budget;
  const auto spend_all = [&](Instant now) {
    int spent = 0;
    while (budget.spend(now)) ++spent;
    return spent;
  };
  for (int i = 0; i < 1000; ++i) budget.count_call(Instant(1h));
  EXPECT_EQ(spend_all(Instant(1h)), 210);
  EXPECT_EQ(spend_all(Instant(1h + 9s)), 0);
  EXPECT_EQ(spend_all(Instant(1h + 10s)), 10);
}

}  // namespace
}  // namespace holdfast::rules
