#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json_writer.hpp"
#include "proxy/pdp/settings.hpp"
#include "proxy/support/fair_quota.hpp"
#include "rules/outage.hpp"
#include "rules/request.hpp"

namespace holdfast::pdp {

enum class Attempt : std::uint8_t { live, recheck, deferred, review };

std::string_view name(Attempt attempt);

struct Question {
  const rules::Request& request;
  std::string_view decision_id;
  Attempt attempt;
  /// Each input's name and JSON.
  std::vector<rules::Capture> inputs{};
  /// The operation's own AuthZEN resource id, if it sets one.
  std::string resource_id{};
  /// Asked even if the circuit is open.
  bool insists = false;
  /// Whose turn it takes. Those that no caller waits for share one.
  rules::CallerId caller = 0;
  /// Those that an allow may set.
  std::span<const std::string> policy_headers{};
  /// Charged for a large answer, if set.
  support::FairQuota::Share* memory = nullptr;
  bool wants_provenance = false;
};

void write_question(const Question& question, rules::Protocol protocol,
                    const AuthzenSettings& authzen, json::Writer& out);

/// The members of OPA's input that come from Holdfast and not from the request itself.
void write_own_facts(const Question& question, json::Writer& out);

}  // namespace holdfast::pdp
