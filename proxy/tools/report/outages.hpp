#pragma once

#include <vector>

#include "proxy/tools/report/history.hpp"

namespace holdfast::report {

/// An incident, or failures outside any incident that are less than a minute apart.
struct Outage {
  struct Leftover {
    std::string_view kind;
    std::string id;
    std::string operation;
    std::string_view state;
  };

  std::string incident_id;
  WallTime started;
  /// Nothing for an incident that has not closed.
  std::optional<WallTime> ended;
  std::map<std::string, std::int64_t> causes;
  /// By operation, and then by what was done.
  std::map<std::string, std::map<std::string_view, std::int64_t>> operations;
  /// By last state.
  std::map<std::string_view, std::int64_t> requests;
  std::vector<std::pair<std::string, History::Decision>> escalations;
  std::int64_t findings = 0;
  std::vector<Leftover> still_open;
};

/// In order of time.
std::vector<Outage> outages_in(const History& history);

}  // namespace holdfast::report
