#include "rules/membership.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace holdfast::rules {
namespace {

// Otherwise any issuer could grant the role, by putting its claim or a member's id in a token.
std::vector<std::string> read_role_issuers(const yaml::Value& role, const yaml::Value& written,
                                           const AdminIssuers& reaching) {
  const std::vector<std::string>& direct = reaching.direct;
  if (written) {
    std::vector<std::string> named = written.texts();
    if (written.items().empty()) written.complain("needs an issuer, like https://staff.example");
    if (!named.empty() && !direct.empty() && !reaching.has_fleet &&
        std::ranges::find_first_of(named, direct) == named.end()) {
      written.warn(fmt::format("nobody holds this role, since the admin port accepts only {}",
                               fmt::join(direct, ", ")));
    }
    return named;
  }
  if (direct.size() > 1) {
    role.complain(fmt::format(
        "needs 'issuer', to say who may grant this role; add one of {}, or a list of them",
        fmt::join(direct, ", ")));
  } else if (direct.empty() && reaching.has_fleet) {
    role.complain("needs 'issuer', to say which of the fleet's issuers may grant this role");
  }
  return direct;
}

}  // namespace

bool Membership::includes(const Subject& subject) const {
  if (!issuers.empty() && std::ranges::count(issuers, subject.issuer) == 0) return false;
  if (claim.empty()) return std::ranges::count(subjects, subject.id) != 0;
  const auto claims = std::get<json::Value>(json::parse(subject.claims));
  const json::Value& held = claims.at(claim);
  const auto is_wanted = [&](const json::Value& value) { return value.string() == contains; };
  return is_wanted(held) ||
         (held.is(json::Kind::array) && std::ranges::any_of(held.children, is_wanted));
}

Membership read_membership(const yaml::Value& value, const yaml::Mapping& keys,
                           const AdminIssuers& reaching) {
  Membership membership;
  membership.issuers = read_role_issuers(value, keys["issuer"], reaching);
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
