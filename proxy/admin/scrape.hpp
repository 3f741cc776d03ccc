#pragma once

#include <string>

#include "proxy/admin/admin.hpp"

namespace holdfast::admin {

/// A copy of what only the control loop may read.
struct RecoveryFigures {
  explicit RecoveryFigures(const recovery::Recovery& recovery)
      : overview(recovery.overview()),
        incident_is_open(is_open(recovery.incidents().latest())),
        notification_failures(recovery.notification_failures()) {}

  store::Overview overview;
  bool incident_is_open;
  std::uint64_t notification_failures;
};

/// Every metric's present value, in Prometheus's text format. Safe from any thread.
std::string scrape(const Observed& observed, const RecoveryFigures& recovery);

}  // namespace holdfast::admin
