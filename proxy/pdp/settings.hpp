#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/endpoint.hpp"
#include "rules/answer.hpp"
#include "rules/breaker.hpp"

namespace holdfast::pdp {

struct AuthzenSettings {
  std::string subject_type = "identity";
  /// Properties that a PDP wants by name, each with the path of the claim that fills it.
  std::vector<std::pair<std::string, std::vector<std::string>>> subject_properties;
};

struct Settings {
  rules::Protocol protocol = rules::Protocol::opa;
  formats::Endpoint endpoint;
  Duration attempt_timeout = std::chrono::milliseconds(800);
  Duration total_timeout = std::chrono::seconds(2);
  std::size_t retries = 1;
  std::size_t max_in_flight = 1024;
  rules::BreakerSettings breaker;
  AuthzenSettings authzen;
};

}  // namespace holdfast::pdp
