#include "tests/simulation/crowd_plan.hpp"

namespace holdfast::simulation {
namespace {

class Planner {
 public:
  explicit Planner(bool is_first) : is_first_(is_first) {}

  CrowdPlan steady() { return {"steady", taking(time(780, 1, 780)), {crowd(300)}}; }

  CrowdPlan mixed() {
    return {"mixed", taking(time(200, 1, 300), time(700, 300, 780)), {crowd(50)}};
  }

  CrowdPlan two_operations() {
    CrowdPlan plan{"two operations", taking(time(20, 1, 50)), {crowd(150), crowd(40)}};
    plan.pdp.slow_operation = time(400, 200, 780);
    plan.groups[1].operation = "slow";
    return plan;
  }

  CrowdPlan stepping() {
    CrowdPlan plan{"stepping", taking(time(1, 1, 50), time(750, 200, 780)), {crowd(200)}};
    plan.pdp.step = time(3000, 500, 5000);
    return plan;
  }

  CrowdPlan bursty() {
    const Duration quickest = time(200, 1, 500);
    const Duration slowest = is_first_ || machine_.one_in(2) ? quickest : time(0, 1, 780);
    CrowdPlan plan{"bursty", taking(quickest, slowest), {crowd(1)}};
    if (!is_first_ && machine_.one_in(3)) {
      plan.pdp = taking(time(0, 1, 20));
      plan.pdp.slow_operation = time(0, 200, 780);
      plan.groups.push_back({"user", callers(), 1, "slow", 0, 0s, pick(0, 10, 120)});
    }
    plan.groups[0].burst = pick(500, 100, 900);
    return plan;
  }

  CrowdPlan stray_hangs() {
    CrowdPlan plan{"stray hangs", taking(time(100, 1, 600)), {crowd(100)}};
    plan.groups[0].odds_of_hanging = pick(7, 6, 50);
    return plan;
  }

  CrowdPlan own_hangs() {
    return {"own hangs", taking(time(100, 1, 780)), {crowd(200), culprit(pick(20, 2, 300), 1)}};
  }

  CrowdPlan queueing() {
    CrowdPlan plan = with_workers("queueing");
    plan.groups = {{"user", callers(), std::exchange(plan.capacity, 0) * 7 / 10}};
    return plan;
  }

  CrowdPlan queue_overrun() {
    CrowdPlan plan = with_workers("queue overrun");
    plan.groups = {{"user", callers(), plan.capacity * pick(3, 2, 5)}};
    return plan;
  }

  CrowdPlan queue_flooded() {
    CrowdPlan plan = with_workers("queue flooded");
    plan.groups = {bystanders(), culprit(plan.capacity * pick(4, 2, 5), 0), culprit(1, 0)};
    plan.groups[2].burst = pick(1000, 1, 1000);
    return plan;
  }

  CrowdPlan throttling() {
    CrowdPlan plan = with_quota("throttling");
    plan.groups = {{"user", callers(), std::exchange(plan.capacity, 0) / 2}};
    return plan;
  }

  CrowdPlan quota_overrun() {
    CrowdPlan plan = with_quota("quota overrun");
    plan.groups = {{"user", callers(), plan.capacity * pick(2, 2, 4)}};
    return plan;
  }

  CrowdPlan quota_flooded() {
    CrowdPlan plan = with_quota("quota flooded");
    plan.groups = {bystanders(), culprit(plan.capacity * pick(4, 2, 5), 0)};
    return revoking(plan);
  }

  CrowdPlan source_hogged() {
    CrowdPlan plan{
        "source hogged", taking(time(5, 1, 50)), {bystanders(), culprit(pick(4, 3, 60), 1)}};
    plan.pdp.connections = 10;
    plan.pdp.hold = time(5000, 1000, 20'000);
    return revoking(plan);
  }

  CrowdPlan replica_errs() { return troubled("replica errs", Shape::Trouble::replica_errs, 20); }

  CrowdPlan replica_freezes() {
    return troubled("replica freezes", Shape::Trouble::replica_freezes, 20);
  }

  CrowdPlan data_hangs() {
    CrowdPlan plan = troubled("data hangs", Shape::Trouble::data_hangs, 200);
    plan.groups[0].callers = pick(200, 8, 3000);
    return plan;
  }

  CrowdPlan dies() {
    CrowdPlan plan = troubled("dies", Shape::Trouble::dies, 20);
    plan.groups.push_back(culprit(2, 0));
    plan.pdp.revoked = "culprit-0";
    return plan;
  }

 private:
  std::uint64_t pick(std::uint64_t first, std::uint64_t least, std::uint64_t most) {
    return is_first_ ? first : least + machine_.below(most - least + 1);
  }
  Duration time(std::uint64_t first, std::uint64_t least, std::uint64_t most) {
    return Duration(pick(first, least, most));
  }
  std::uint64_t callers() { return is_first_ || !machine_.one_in(4) ? pick(200, 2, 400) : 1; }

  static Shape taking(Duration quickest, Duration slowest = 0ms) {
    Shape shape;
    shape.quickest = quickest;
    shape.slowest = std::max(quickest, slowest);
    return shape;
  }
  Group crowd(std::uint64_t rate) { return {"user", callers(), pick(rate, 10, 300)}; }
  static Group bystanders() { return {"user", 10, 10}; }
  static Group culprit(std::uint64_t rate, std::uint64_t odds_of_hanging) {
    return {"culprit", 1, rate, "quick", odds_of_hanging, 2s};
  }

  /// Otherwise only her weight keeps her from the snapshot.
  CrowdPlan revoking(CrowdPlan plan) {
    if (is_first_ || machine_.one_in(2)) plan.pdp.revoked = "culprit-0";
    return plan;
  }

  CrowdPlan with_workers(std::string kind) {
    const std::uint64_t each = pick(20, 8, 200);
    CrowdPlan plan{std::move(kind), taking(Duration(each)), {}};
    plan.pdp.workers = std::max<std::uint64_t>(1, pick(100, 60, 150) * each / 1000);
    // A slower one cannot show in time that it is full, and is swamped. The manual says so.
    plan.pdp.finishes_everything = (is_first_ || machine_.one_in(2)) && each <= 100;
    plan.capacity = plan.pdp.workers * 1000 / each;
    return plan;
  }

  CrowdPlan with_quota(std::string kind) {
    CrowdPlan plan{std::move(kind), taking(time(1, 1, 100)), {}, pick(100, 60, 150)};
    plan.pdp.quota = static_cast<int>(plan.capacity);
    plan.pdp.has_fixed_window = !is_first_ && machine_.one_in(2);
    return plan;
  }

  CrowdPlan troubled(std::string kind, Shape::Trouble trouble, std::uint64_t rate) {
    CrowdPlan plan{std::move(kind), taking(time(2, 1, 300)), {crowd(rate)}};
    plan.pdp.trouble = trouble;
    plan.pdp.trouble_at = machine_.now + 4s;
    return plan;
  }

  Machine& machine_ = Machine::get();
  bool is_first_;
};

}  // namespace

CrowdPlan plan_crowd(std::uint64_t seed) {
  constexpr std::array kinds{
      &Planner::steady,          &Planner::mixed,         &Planner::two_operations,
      &Planner::stepping,        &Planner::bursty,        &Planner::stray_hangs,
      &Planner::own_hangs,       &Planner::queueing,      &Planner::queue_overrun,
      &Planner::queue_flooded,   &Planner::throttling,    &Planner::quota_overrun,
      &Planner::quota_flooded,   &Planner::source_hogged, &Planner::replica_errs,
      &Planner::replica_freezes, &Planner::data_hangs,    &Planner::dies};
  Planner planner(seed < kinds.size());
  return (planner.*kinds.at(seed % kinds.size()))();
}

}  // namespace holdfast::simulation
