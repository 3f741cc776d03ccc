#include "proxy/tools/authoring/drill.hpp"

#include <gtest/gtest.h>

namespace holdfast::authoring {
namespace {

/// The scenarios under which a result counts as no fault.
std::vector<std::string_view> excused(int status, int calls, const rules::OutageRule& rule) {
  Observed observed;
  observed.status = status;
  observed.upstream_calls = calls;
  std::vector<std::string_view> names;
  for (const Scenario& scenario : scenarios) {
    if (fault_in(observed, scenario, rule).empty()) names.push_back(scenario.name);
  }
  return names;
}

using Names = std::vector<std::string_view>;

TEST(Drill, OnlyAnAllowExcusesACallAndNothingExcusesTwo) {
  EXPECT_EQ(excused(200, 1, {}), Names{"allow"});
  EXPECT_EQ(excused(200, 2, {}), Names{});
  EXPECT_EQ(excused(403, 0, {}), (Names{"deny", "pending"}));
}

TEST(Drill, ASnapshotExcusesACallOnlyInAnOutage) {
  rules::OutageRule rule;
  rule.local.emplace();
  EXPECT_EQ(excused(200, 1, rule),
            (Names{"allow", "timeout", "connection refused", "connection closed", "HTTP 429",
                   "HTTP 503", "not JSON", "broken JSON", "undefined, probe fails",
                   "bundle missing", "timeout, many callers", "circuit open"}));
}

}  // namespace
}  // namespace holdfast::authoring
