#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/endpoint.hpp"
#include "rules/adaptive_limit.hpp"
#include "rules/answer.hpp"
#include "rules/breaker.hpp"

namespace holdfast::pdp {

struct AuthzenSettings {
  std::string subject_type = "identity";
  /// Properties that a PDP wants by name, each with the path of the claim that fills it.
  std::vector<std::pair<std::string, std::vector<std::string>>> subject_properties;
};

struct HealthSettings {
  bool is_on = true;
  /// Without it, OPA's own is used if `pdp.url` shows where that is.
  std::optional<formats::Url> url;
  Duration interval = std::chrono::seconds(5);
  /// `attempt_timeout`, except in a drill.
  std::optional<Duration> timeout;
};

struct Settings {
  rules::Protocol protocol = rules::Protocol::opa;
  formats::Endpoint endpoint;
  Duration attempt_timeout = std::chrono::milliseconds(800);
  Duration total_timeout = std::chrono::seconds(2);
  std::size_t retries = 1;
  std::size_t max_in_flight = 1024;
  std::size_t least_in_flight = rules::LimitSettings().floor;
  HealthSettings health;
  std::vector<std::string> required_bundles;
  rules::BreakerSettings breaker;
  AuthzenSettings authzen;
};

}  // namespace holdfast::pdp
