#pragma once

#include "proxy/identity/tokens.hpp"

/// The token by which a fleet tells one service who is calling. It is of no use at another.
namespace holdfast::identity {

class FleetSigner {
 public:
  FleetSigner(const formats::FileRef& key_file, support::Reloader& reloader,
              formats::Problems& problems);

  [[nodiscard]] std::string token_for(const rules::Subject& person,
                                      std::string_view audience) const;

 private:
  support::Reloading<Key> key_;
};

/// The fleet as the only issuer in a list, for a `TokenVerifier`.
std::vector<Issuer> fleet_as_issuer(const FleetSettings& settings, support::Reloader& reloader,
                                    formats::Problems& problems);

/// Whether it says that it is a fleet's. Nothing is verified.
bool claims_to_be_from_fleet(std::string_view token);

/// The person whom a fleet's verified token stands for.
SubjectPtr person_in(const rules::Subject& verified);

}  // namespace holdfast::identity
