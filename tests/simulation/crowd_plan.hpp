#pragma once

#include "tests/simulation/shaped_pdp.hpp"

namespace holdfast::simulation {

inline constexpr Duration length_of_crowd = 14s;

/// Callers who act alike. They send requests whatever becomes of the earlier ones.
struct Group {
  std::string name;
  std::uint64_t callers = 1;
  /// Requests a second, from all of them together.
  std::uint64_t rate = 1;
  std::string operation = "quick";
  /// One in this many of its questions hangs; zero for none.
  std::uint64_t odds_of_hanging = 0;
  Duration start{0};
  /// If set, this many come at once every five seconds, in place of `rate`.
  std::uint64_t burst = 0;
};

struct CrowdPlan {
  std::string kind;
  Shape pdp;
  std::vector<Group> groups;
  /// Questions a second that the PDP can answer, if the callers send more than that.
  std::uint64_t capacity = 0;
};

/// The seed's remainder picks the kind of PDP and of callers, and the dice pick the figures. The
/// first seed of each kind has fixed figures.
CrowdPlan plan_crowd(std::uint64_t seed);

}  // namespace holdfast::simulation
