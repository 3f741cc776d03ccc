#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/admin/login.hpp"
#include "proxy/identity/settings.hpp"
#include "proxy/net/address.hpp"

namespace holdfast::fleet {

struct Settings {
  struct Service {
    std::string name;
    /// Its admin port. The target is a prefix for every path.
    formats::Endpoint endpoint;
    /// Of the tokens that it is sent, and of no other service's.
    std::string audience;
  };

  std::vector<Service> services;
  identity::Settings identity;
  std::vector<net::Network> trusted_proxies;
  /// Absent only if the file has errors.
  std::optional<formats::FileRef> signing_key_file;
  std::optional<admin::LoginSettings> login;
  /// For each service's answer to a read.
  Duration timeout = std::chrono::seconds(2);
};

}  // namespace holdfast::fleet
