#include "rules/outage.hpp"

#include <gtest/gtest.h>

namespace holdfast::rules {
namespace {

Finding weighed(Fault fault, Health health, bool is_witness = true) {
  CannotDetermine failure(cause::timeout, fault);
  return weigh(failure, health, is_witness);
}

TEST(Outage, TheProbeFailsOnlyWithAStatusThatNoCallerCanProvoke) {
  for (const int status : {200, 204}) EXPECT_EQ(health_from(status), Health::well);
  for (const int status : {408, 500, 503}) EXPECT_EQ(health_from(status), Health::failing);
  for (const int status : {302, 401, 404, 429}) EXPECT_EQ(health_from(status), Health::cannot_tell);
}

TEST(Outage, AFailedQuestionIsOneOnlyIfTheProbeFailsToo) {
  for (const Fault fault : {Fault::passing, Fault::lasting}) {
    EXPECT_EQ(weighed(fault, Health::failing), Finding::outage);
    EXPECT_EQ(weighed(fault, Health::cannot_tell), Finding::failed);
    EXPECT_EQ(weighed(fault, Health::well), Finding::failed);
    EXPECT_EQ(weighed(fault, Health::well, false), Finding::inconclusive);
    EXPECT_EQ(weighed(fault, Health::not_asked), Finding::inconclusive);
  }
}

TEST(Outage, AnErrorOfThePolicysIsNeverOne) {
  EXPECT_EQ(weighed(Fault::not_the_pdps_health, Health::failing), Finding::answered);
  EXPECT_EQ(weighed(Fault::declared_by_policy, Health::failing), Finding::answered);
}

TEST(Outage, AnUndefinedResultIsOneOnlyWhileTheProbeFails) {
  EXPECT_EQ(weighed(Fault::undefined, Health::well), Finding::answered);
  EXPECT_EQ(weighed(Fault::undefined, Health::cannot_tell), Finding::answered);
  CannotDetermine undefined(cause::malformed_response, Fault::undefined);
  EXPECT_EQ(weigh(undefined, Health::failing, false), Finding::outage);
  EXPECT_EQ(undefined.cause, cause::not_ready);
}

}  // namespace
}  // namespace holdfast::rules
