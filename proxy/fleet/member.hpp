#pragma once

#include <optional>
#include <string>

#include "proxy/fleet/settings.hpp"
#include "proxy/identity/fleet_token.hpp"

namespace holdfast::fleet {

/// One call to an admin API, for one user.
struct Query {
  std::string_view method;
  /// From `/v1/` on.
  std::string target;
  const rules::Subject& person;
  Instant deadline;
  support::FairQuota::Share& memory;
  std::string_view body{};
  /// For an answer that the fleet reads itself: a member that only Holdfast's would have.
  std::string_view expected{};
};

struct Answer {
  /// Whether a Holdfast answered, even with a refusal.
  [[nodiscard]] bool is_reachable() const { return status != 0; }

  int status = 0;
  /// A JSON object, unless it is unreachable.
  std::string body;
  /// Why the status is not 200.
  std::string detail;
  bool may_have_arrived = false;
  bool timed_out = false;
};

/// One service of the fleet.
class Member {
 public:
  Member(const Settings::Service& service, const identity::FleetSigner& signer,
         support::Reloader& reloader, formats::Problems& problems);

  [[nodiscard]] const std::string& name() const { return name_; }
  net::Task<Answer> ask(const Query& query, net::Waiter& waiter);

 private:
  std::string name_;
  std::string audience_;
  const identity::FleetSigner& signer_;
  http::Origin origin_;
  std::string prefix_;
  std::size_t in_flight_ = 0;
  /// Made on the loop that uses it.
  std::optional<http::Client> client_;
};

}  // namespace holdfast::fleet
