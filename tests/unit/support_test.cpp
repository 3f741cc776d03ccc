#include <gtest/gtest.h>

#include <fstream>

#include "proxy/support/fair_quota.hpp"
#include "proxy/support/lru_cache.hpp"
#include "proxy/support/machine.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::support {
namespace {

TEST(FairQuota, OneCallerStopsAtThreeQuartersAndAnotherGetsTheRest) {
  FairQuota quota(1000, 10);
  FairQuota::Share greedy({&quota, 1});
  FairQuota::Share modest({&quota, 2});
  EXPECT_TRUE(greedy.take(750));
  EXPECT_FALSE(modest.resize_if_plenty(1));
  EXPECT_FALSE(FairQuota::Share({&quota, 1}).take(1));
  EXPECT_TRUE(modest.take(180));
  EXPECT_EQ(quota.used(), 930);
  greedy.release();
  EXPECT_EQ(quota.used(), 180);
}

TEST(FairQuota, ACallersOnlyShareMayTakeAllThatIsLeft) {
  FairQuota quota(1000, 10);
  FairQuota::Share only({&quota, 1});
  EXPECT_TRUE(only.take(1000));
  EXPECT_FALSE(only.take(1));
}

TEST(FairQuota, WhatWasTakenUnnamedCountsOnceItsCallerIsKnown) {
  FairQuota quota(1000, 10);
  FairQuota::Share first({&quota});
  FairQuota::Share second({&quota});
  ASSERT_TRUE(first.take(400) && second.take(400));
  EXPECT_FALSE(FairQuota::Share({&quota}).take(201));
  EXPECT_TRUE(first.assign(1));
  EXPECT_FALSE(second.assign(1));
  EXPECT_TRUE(second.assign(2));
}

TEST(FairQuota, AShareLargerThanTheQuotaCanStillBeHad) {
  FairQuota quota(900, 10, 300);
  {
    FairQuota::Share huge({&quota, 1});
    EXPECT_TRUE(huge.take(5000));
    EXPECT_EQ(quota.used(), 300);
    huge.shrink(200);
    EXPECT_EQ(quota.used(), 200);
  }
  EXPECT_EQ(quota.used(), 0);
}

TEST(LruCache, StaysInsideItsBytesByForgettingTheLeastRecent) {
  LruCache<int> cache(2500);
  cache.put("a", 1, 1000);
  cache.put("b", 2, 1000);
  cache.put("a", 3, 1000);
  ASSERT_NE(cache.find("b"), nullptr);
  cache.put("c", 4, 1000);
  cache.put("too large", 5, 2500);
  EXPECT_EQ(cache.find("a"), nullptr);
  EXPECT_EQ(cache.find("too large"), nullptr);
  EXPECT_EQ(*cache.find("b"), 2);
  EXPECT_EQ(*cache.find("c"), 4);
}

std::optional<std::size_t> quota_with(
    std::initializer_list<std::pair<const char*, const char*>> files) {
  const std::filesystem::path root = std::filesystem::temp_directory_path() / random_id();
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content;
  }
  const std::optional<std::size_t> quota = cpu_quota(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Machine, TheTightestCgroupQuotaIsRoundedUp) {
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/pod/app\n"},
                        {"sys/fs/cgroup/pod/app/cpu.max", "400000 100000\n"},
                        {"sys/fs/cgroup/pod/cpu.max", "150000 100000\n"}}),
            2);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/outside\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "25000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            1);
  EXPECT_EQ(quota_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
}

}  // namespace
}  // namespace holdfast::support
