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

  /// Empty in evidence from before records had one.
  std::string service;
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

/// Keeps services apart.
class Histories {
 public:
  void add(const json::Value& record, WallTime time);
  /// In order of time.
  [[nodiscard]] std::vector<Outage> outages() const;

 private:
  std::map<std::string, History> by_service_;
  /// Records with no `service` belong to the only one that is named, if only one is: an incident
  /// can span an upgrade. This is all of them together, for as long as that may be so.
  std::optional<History> together_;
};

}  // namespace holdfast::report
