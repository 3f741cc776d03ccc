#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "proxy/http/origin.hpp"
#include "proxy/net/waiter.hpp"
#include "proxy/pdp/availability.hpp"
#include "proxy/pdp/settings.hpp"

namespace holdfast::pdp {

/// Asks the PDP about its health, for all loops. Nothing that a caller sends is part of that
/// request, so no caller can make it fail. Its answer is never authority for anything.
class Probe {
 public:
  /// `pdp` is where questions go. The probe uses its token and its TLS.
  Probe(const Settings& settings, const http::Origin& pdp, Availability& availability,
        support::Reloader& reloader, formats::Problems& problems);

  /// Sends the probe, or joins one that is on its way. It takes one `attempt_timeout` at most.
  net::Task<rules::Health> check(net::Waiter& waiter);

  /// Probes while nothing is being decided, until the loop finishes.
  net::Task<> watch();

  /// What the last one found.
  [[nodiscard]] rules::Health latest() const { return latest_; }
  /// Whether OPA's last answer to it was that a bundle has not been loaded yet.
  [[nodiscard]] bool found_bundle_missing() const { return found_bundle_missing_; }
  /// Whether it fails whenever no connection to the PDP can be made.
  [[nodiscard]] bool shares_address() const { return shares_address_; }

 private:
  struct Round {
    std::optional<rules::Health> health;
    std::vector<net::Waker> waiting;
  };

  net::Task<> run(std::shared_ptr<Round> round);
  net::Task<rules::Health> send();
  rules::Health fail(std::string_view cause, std::string_view detail);
  void warn_once(std::string_view reason);

  const Settings& settings_;
  Availability& availability_;
  std::optional<http::Origin> origin_;
  bool shares_address_ = false;
  std::atomic<rules::Health> latest_ = rules::Health::not_asked;
  std::atomic<bool> found_bundle_missing_ = false;
  std::atomic<bool> has_warned_ = false;

  std::mutex mutex_;
  /// Null unless a probe is on its way.
  std::shared_ptr<Round> round_;
  std::string cause_;
};

}  // namespace holdfast::pdp
