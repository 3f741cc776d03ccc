#include "rules/membership.hpp"

namespace holdfast::rules {

bool Membership::includes(const Subject& subject) const {
  if (claim.empty()) return std::ranges::count(subjects, subject.id) != 0;
  const auto claims = std::get<json::Value>(json::parse(subject.claims));
  const json::Value& held = claims.at(claim);
  const auto is_wanted = [&](const json::Value& value) { return value.string() == contains; };
  return is_wanted(held) ||
         (held.is(json::Kind::array) && std::ranges::any_of(held.children, is_wanted));
}

Membership read_membership(const yaml::Value& value, const yaml::Mapping& keys) {
  Membership membership;
  if (!keys["subjects"]) {
    membership.claim = read_claim_path(keys.require("claim", "groups"));
    yaml::assign(membership.contains, keys.require("contains", "sre").text());
  } else if (keys["claim"] || keys["contains"]) {
    value.complain("give either subjects, or claim and contains");
  }
  for (const yaml::Value& item : keys["subjects"].items()) {
    membership.subjects.push_back(item.text().value_or(""));
  }
  return membership;
}

std::vector<std::string> read_claim_path(const yaml::Value& value) {
  std::vector<std::string> path;
  for (const yaml::Value& step : value.items()) path.push_back(step.text().value_or(""));
  if (value && path.empty()) value.complain("needs a claim's name, or a path like [org, id]");
  return path;
}

}  // namespace holdfast::rules
