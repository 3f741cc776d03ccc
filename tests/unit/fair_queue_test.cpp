#include "rules/fair_queue.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace holdfast::rules {
namespace {

struct FairQueueTest : testing::Test {
  FairQueue::Question& ask(CallerId caller, FairQueue::Lane& about) {
    FairQueue::Question& question = questions.emplace_back(caller, about);
    question.on_turn = [this, &question] { turns.push_back(&question); };
    queue.add(question);
    return question;
  }

  FairQueue queue{4, 6};
  FairQueue::Lane lane;
  std::deque<FairQueue::Question> questions;
  std::vector<FairQueue::Question*> turns;
};

TEST_F(FairQueueTest, OneCallerLeavesRoomForAnother) {
  for (int i = 0; i < 100; ++i) ask(1, lane);
  EXPECT_EQ(queue.in_flight(), 3);
  EXPECT_TRUE(ask(2, lane).is_in_flight);
  EXPECT_FALSE(ask(3, lane).is_in_flight);
}

TEST_F(FairQueueTest, CallersTakeTurnsAndEachKeepsItsOrder) {
  queue.set_limit(1);
  FairQueue::Question& first = ask(1, lane);
  const std::vector added{&ask(1, lane), &ask(1, lane), &ask(2, lane), &ask(3, lane)};
  queue.remove(first);
  for (std::size_t ended = 0; ended < added.size(); ++ended) queue.remove(*turns.at(ended));
  EXPECT_EQ(turns, (std::vector{added[0], added[2], added[3], added[1]}));
  EXPECT_EQ(queue.in_flight() + queue.waiting(), 0);
}

TEST_F(FairQueueTest, AnOperationThatHangsLeavesRoomForOthersUpToTheCeiling) {
  for (CallerId caller = 0; caller < 100; ++caller) ask(caller, lane);
  std::array<FairQueue::Lane, 3> others;
  EXPECT_TRUE(ask(1, others[0]).is_in_flight);
  EXPECT_TRUE(ask(1, others[1]).is_in_flight);
  EXPECT_FALSE(ask(1, others[2]).is_in_flight);
}

TEST_F(FairQueueTest, ARaisedLimitLetsThroughThoseThatStillWait) {
  for (CallerId caller = 0; caller < 4; ++caller) ask(caller, lane);
  FairQueue::Question& leaving = ask(4, lane);
  FairQueue::Question& staying = ask(5, lane);
  queue.remove(leaving);
  queue.set_limit(6);
  EXPECT_EQ(turns, std::vector{&staying});
}

}  // namespace
}  // namespace holdfast::rules
