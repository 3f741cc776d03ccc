#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/admin/login.hpp"

namespace holdfast::fleet {

struct Settings {
  struct Service {
    std::string name;
    /// Its admin port. The target is a prefix for every path.
    formats::Endpoint endpoint;
  };

  std::vector<Service> services;
  std::optional<admin::LoginSettings> login;
  /// For each service's answer to a read.
  Duration timeout = std::chrono::seconds(2);
};

}  // namespace holdfast::fleet
