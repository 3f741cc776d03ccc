// Rules that load have every bound that their treatments need, and an error is safe to print.
#include "formats/text.hpp"
#include "rules/rules_yaml.hpp"
#include "tests/fuzz/fuzz.hpp"

void holdfast::fuzz(std::string_view input) {
  formats::Problems problems;
  const rules::Rules rules = rules::read_rules(std::string(input), "rules.yaml", {}, problems);
  for (const formats::Problem& problem : problems.sorted())
    require(!text::has_control(problem.to_string()));
  if (!problems.empty()) return;
  for (const rules::Operation& operation : rules.operations) {
    const rules::OutageRule& rule = operation.outage;
    require(text::is_utf8(operation.name) && !text::has_control(operation.name));
    require(!rule.keeps() || (operation.execution.once && rule.longest_wait > Duration(0)));
    require(!rule.local || rule.local->max_policy_age > Duration(0));
    require((rule.treatment == rules::Treatment::escalate) ==
            (rules.find_authority(rule.authority) != nullptr));
  }
}
