#include "rules/outage_yaml.hpp"

#include <fmt/core.h>

namespace holdfast::rules {
namespace {

void refuse_keys(const yaml::Mapping& keys, yaml::Names names, Treatment treatment) {
  for (const std::string_view key : names) {
    if (!keys[key]) continue;
    keys[key].complain(
        fmt::format("does not apply to the '{}' treatment; remove it", name(treatment)));
  }
}

void read_deferral(const yaml::Mapping& keys, const Deployment& deployment, OutageRule& rule) {
  yaml::assign(rule.max_deferral, keys.require("max_deferral", "4h").duration());
  yaml::assign(rule.require_prefer, keys["require_prefer"].boolean());
  rule.keeps_credentials = keys["credentials"].choice({"drop", "keep"}) == "keep";
  if (rule.keeps_credentials && !deployment.has_encryption_key) {
    keys["credentials"].complain("'keep' needs store.encryption_key_file in the configuration");
  }
  if (!rule.keeps_credentials && !deployment.upstream_learns_identity) {
    keys["treatment"].complain(
        "a replay has no token, so it could not tell the upstream who asked; set "
        "upstream.assertion "
        "or upstream.trusts_headers in the configuration, or 'credentials: keep' here");
  }
}

}  // namespace

OutageRule read_outage(const yaml::Value& value, const Deployment& deployment) {
  const yaml::Mapping keys = value.mapping(
      {"treatment", "retry_after", "message", "max_deferral", "credentials", "require_prefer",
       "authority", "deadline", "max_policy_age", "minimum_policy_revision", "fallback"});
  OutageRule rule;
  rule.retry_after = keys["retry_after"].duration();
  yaml::assign(rule.message, keys["message"].text());
  const auto treatment =
      keys["treatment"].choice({"reject", "defer", "escalate", "evaluate_locally"});
  if (treatment == "defer") {
    rule.treatment = Treatment::defer;
    read_deferral(keys, deployment, rule);
  } else if (treatment == "reject" || !keys["treatment"]) {
    refuse_keys(keys, {"max_deferral", "credentials", "require_prefer"}, rule.treatment);
  } else {
    if (treatment) {
      keys["treatment"].complain(fmt::format(
          "'{}' is not available in this version; use 'reject' or 'defer'", *treatment));
    }
    return rule;
  }
  refuse_keys(keys,
              {"authority", "deadline", "max_policy_age", "minimum_policy_revision", "fallback"},
              rule.treatment);
  return rule;
}

}  // namespace holdfast::rules
