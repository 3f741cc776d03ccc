#include "proxy/identity/fleet_token.hpp"

#include "formats/json_writer.hpp"
#include "proxy/identity/key_set.hpp"
#include "proxy/support/clock.hpp"

namespace holdfast::identity {
namespace {

constexpr std::string_view fleet_issuer = "holdfast:fleet";
constexpr std::chrono::seconds fleet_token_lifetime{60};

}  // namespace

FleetSigner::FleetSigner(const formats::FileRef& key_file, support::Reloader& reloader,
                         formats::Problems& problems)
    : key_(reloader.watch<Key>({key_file}, problems, [key_file](formats::Problems& /*found*/) {
        return read_signing_key(key_file);
      })) {}

std::string FleetSigner::token_for(const rules::Subject& person, std::string_view audience) const {
  const std::time_t issued = std::chrono::system_clock::to_time_t(support::wall_time());
  json::Writer out;
  out.begin_object().member("iss", fleet_issuer).member("aud", audience);
  out.key("iat").number(issued).key("exp").number(issued + fleet_token_lifetime.count());
  out.member("sub", person.id).member("subject_issuer", person.issuer);
  out.member_if_any("tenant", person.tenant).key("claims").raw(person.claims);
  return key_->get()->sign_jwt(out.end_object().view());
}

std::vector<Issuer> fleet_as_issuer(const FleetSettings& settings, support::Reloader& reloader,
                                    formats::Problems& problems) {
  IssuerSettings fleet;
  fleet.issuer = fleet_issuer;
  fleet.claims.audiences = {settings.audience};
  fleet.claims.tenant = {"tenant"};
  fleet.key_file = settings.key_file;
  // Its lifetime is all the grace that two clocks get.
  fleet.leeway = Duration::zero();
  std::vector<Issuer> issuers;
  issuers.emplace_back(std::move(fleet), reloader, problems);
  return issuers;
}

bool claims_to_be_from_fleet(std::string_view token) {
  const std::optional<Jws> jws = Jws::parse(token);
  return jws && json::parse_or_absent(jws->payload)["iss"].string() == fleet_issuer;
}

SubjectPtr person_in(const rules::Subject& verified) {
  const json::Value token = json::parse_or_absent(verified.claims);
  auto person = std::make_shared<rules::Subject>(verified);
  person->issuer = token["subject_issuer"].text;
  person->claims = json::Writer().value(token["claims"]).str();
  return person;
}

}  // namespace holdfast::identity
