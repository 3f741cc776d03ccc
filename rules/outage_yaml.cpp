#include "rules/outage_yaml.hpp"

#include <fmt/core.h>

#include <limits>

namespace holdfast::rules {
namespace {

void refuse_keys(const yaml::Mapping& keys, yaml::Names names, Treatment treatment) {
  for (const std::string_view key : names) {
    if (!keys[key]) continue;
    keys[key].complain(
        fmt::format("does not apply to the '{}' treatment; remove it", name(treatment)));
  }
}

void read_deferral(const yaml::Value& choice, const yaml::Mapping& keys,
                   const Deployment& deployment, OutageRule& rule) {
  yaml::assign(rule.max_deferral, keys.require("max_deferral", "4h").duration());
  yaml::assign(rule.require_prefer, keys["require_prefer"].boolean());
  rule.keeps_credentials = keys["credentials"].choice({"drop", "keep"}) == "keep";
  if (rule.keeps_credentials && !deployment.has_encryption_key) {
    keys["credentials"].complain("'keep' needs store.encryption_key_file in the configuration");
  }
  if (!rule.keeps_credentials && !deployment.upstream_learns_identity) {
    choice.complain(
        "a replay has no token, so it could not tell the upstream who asked; set "
        "upstream.assertion "
        "or upstream.trusts_headers in the configuration, or 'credentials: keep' here");
  }
}

constexpr std::string_view available = "use reject, defer or evaluate_locally";

/// Reads a treatment that needs no snapshot, named by `choice`, whose own keys are among `keys`.
void read_plain(const yaml::Value& choice, const yaml::Mapping& keys, const Deployment& deployment,
                OutageRule& rule) {
  const auto treatment = choice.choice({"reject", "defer", "escalate"});
  if (treatment == "defer") {
    rule.treatment = Treatment::defer;
    read_deferral(choice, keys, deployment, rule);
  } else if (treatment == "reject" || !choice) {
    refuse_keys(keys, {"max_deferral", "credentials", "require_prefer"}, rule.treatment);
  } else {
    if (treatment)
      choice.complain(
          fmt::format("'{}' is not available in this version; {}", *treatment, available));
    return;
  }
  refuse_keys(keys, {"authority", "deadline"}, rule.treatment);
}

void read_wording(const yaml::Mapping& keys, OutageRule& rule) {
  yaml::assign(rule.retry_after, keys["retry_after"].duration());
  yaml::assign(rule.message, keys["message"].text());
}

void read_local(const yaml::Mapping& keys, const Deployment& deployment, OutageRule& rule) {
  constexpr std::size_t highest_revision = std::numeric_limits<std::int64_t>::max();
  LocalBounds& bounds = rule.local.emplace();
  yaml::assign(bounds.max_policy_age, keys.require("max_policy_age", "30m").duration());
  yaml::assign(bounds.minimum_policy_revision,
               keys.require("minimum_policy_revision", "41").count(0, highest_revision));
  if (!deployment.has_snapshot) keys["treatment"].complain("needs 'snapshot' in the configuration");
  const yaml::Value fallback = keys["fallback"];
  if (!fallback.is_mapping()) {
    read_plain(fallback, keys, deployment, rule);
    return;
  }
  const yaml::Mapping own =
      fallback.mapping({"treatment", "retry_after", "message", "max_deferral", "credentials",
                        "require_prefer", "authority", "deadline"});
  refuse_keys(keys, {"max_deferral", "credentials", "require_prefer", "authority", "deadline"},
              Treatment::evaluate_locally);
  read_wording(own, rule);
  read_plain(own["treatment"], own, deployment, rule);
}

}  // namespace

OutageRule read_outage(const yaml::Value& value, const Deployment& deployment) {
  const yaml::Mapping keys = value.mapping(
      {"treatment", "retry_after", "message", "max_deferral", "credentials", "require_prefer",
       "authority", "deadline", "max_policy_age", "minimum_policy_revision", "fallback"});
  OutageRule rule;
  read_wording(keys, rule);
  const auto treatment =
      keys["treatment"].choice({"reject", "defer", "escalate", "evaluate_locally"});
  if (treatment == "evaluate_locally") {
    read_local(keys, deployment, rule);
  } else if (treatment || !keys["treatment"]) {
    read_plain(keys["treatment"], keys, deployment, rule);
    refuse_keys(keys, {"max_policy_age", "minimum_policy_revision", "fallback"}, rule.treatment);
  }
  return rule;
}

}  // namespace holdfast::rules
