#include "proxy/tools/authoring/rules_file.hpp"

#include <fmt/core.h>

#include "proxy/support/files.hpp"

namespace holdfast::authoring {

rules::Rules load_rules(const std::string& file, formats::Problems& problems,
                        const rules::Deployment& deployment) {
  try {
    return rules::read_rules(support::read_file({file, {"--rules"}}), file, deployment, problems);
  } catch (const support::BadFile& bad) {
    problems.add(bad.named_at(), bad.what());
    return rules::Rules();
  }
}

std::string describe(const rules::OutageRule& rule) {
  std::string phrase = "reject (503)";
  if (rule.keeps()) {
    const std::string action = rule.authority.empty() ? "defer" : "escalate to " + rule.authority;
    phrase = fmt::format("{} (202) for up to {}{}", action, formats::roughly(rule.longest_wait),
                         rule.require_prefer ? " if it has Prefer: respond-async, else 503" : "");
  }
  if (!rule.local) return phrase;
  return fmt::format("evaluate_locally under revision {} or later, at most {} old; otherwise {}",
                     rule.local->minimum_policy_revision,
                     formats::roughly(rule.local->max_policy_age), phrase);
}

}  // namespace holdfast::authoring
