#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "formats/endpoint.hpp"
#include "rules/answer.hpp"
#include "rules/breaker.hpp"
#include "rules/rules.hpp"

namespace holdfast::pdp {

struct AuthzenSettings {
  std::string subject_type = "identity";
  /// Each path leads to a claim.
  rules::Properties subject_properties;
  /// For operations that set none.
  rules::Properties resource_properties;
};

struct HealthSettings {
  bool is_on = true;
  /// Without it, OPA's own is used if `pdp.url` shows where that is.
  std::optional<formats::Url> url;
  /// The JSON body of a fixed question that serves as the probe; empty if there is none.
  std::string question;
  Duration interval = std::chrono::seconds(5);
  /// `attempt_timeout`, except in a drill.
  std::optional<Duration> timeout;
};

struct Settings {
  /// The URL of another route of the same OPA, such as `/health`. Nothing if `endpoint` does not
  /// show where that is.
  [[nodiscard]] std::optional<formats::Url> opa_url(std::string_view route) const {
    formats::Url url = endpoint.url;
    const std::string path = url.target.substr(0, url.target.find('?'));
    const std::size_t api =
        path.find(path.find("/v1/data") != std::string::npos ? "/v1/data" : "/v1/");
    if (!is_opa(protocol) || api == std::string::npos) return std::nullopt;
    url.target = path.substr(0, api).append(route);
    return url;
  }

  /// Where questions go. `options` are OPA's.
  [[nodiscard]] std::string decision_target(std::string_view options) const {
    const std::string& target = endpoint.url.target;
    if (!is_opa(protocol)) return target;
    return target + (target.find('?') == std::string::npos ? '?' : '&') + std::string(options);
  }

  /// A snapshot is always OPA, whatever the PDP is.
  [[nodiscard]] rules::Protocol local_protocol() const {
    return is_opa(protocol) ? protocol : rules::Protocol::opa;
  }

  rules::Protocol protocol = rules::Protocol::opa;
  formats::Endpoint endpoint;
  /// If they are ignored, a failed `http.send` is undefined, and `not revoked` allows.
  rules::BuiltinErrors builtin_errors = rules::BuiltinErrors::no_answer;
  Duration attempt_timeout = std::chrono::milliseconds(800);
  Duration total_timeout = std::chrono::seconds(2);
  std::size_t retries = 1;
  std::size_t max_in_flight = 1024;
  HealthSettings health;
  std::vector<std::string> required_bundles;
  rules::BreakerSettings breaker;
  AuthzenSettings authzen;
};

}  // namespace holdfast::pdp
