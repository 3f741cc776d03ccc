#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include <memory>
#include "formats/units.hpp"
#include "rules/pattern.hpp"

namespace holdfast::rules {

enum class Authority : std::uint8_t { pdp, local, escalation, public_route };

constexpr std::string_view name(Authority authority) {
  switch (authority) {
    case Authority::pdp: return "pdp";
    case Authority::local: return "local";
    case Authority::escalation: return "escalation";
    case Authority::public_route: break;
  }
  return "public";
}

/// The right to forward one request. Only an explicit allow, from the PDP or from a snapshot inside
/// its bounds, an approval or a public route can make one. It cannot be copied, so code that skips
/// authorization does not compile.
class Permit {
 public:
  /// How long an allow may wait for the first byte to be sent upstream.
  static constexpr std::chrono::seconds lifetime{10};

  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  Permit(Permit&&) = default;
  Permit& operator=(Permit&&) = default;
  ~Permit() = default;

  [[nodiscard]] Authority authority() const { return authority_; }
  [[nodiscard]] Instant expires() const { return expires_; }
  /// What the policy set for the upstream.
  [[nodiscard]] const std::vector<Capture>& headers() const { return changes().set; }
  /// The folded names of the caller's headers that the policy keeps from the upstream.
  [[nodiscard]] const std::vector<std::string>& withheld_headers() const {
    return changes().withheld;
  }

 private:
  friend class AnswerReader;
  friend class Approval;
  friend class Rules;

  Permit(Authority authority, Instant expires) : authority_(authority), expires_(expires) {}

  struct HeaderChanges {
    std::vector<Capture> set;
    std::vector<std::string> withheld;
  };

  [[nodiscard]] const HeaderChanges& changes() const {
    static const HeaderChanges none;
    return changes_ ? *changes_ : none;
  }

  Authority authority_;
  Instant expires_;
  /// Behind a pointer, since most permits have none and each is moved many times.
  std::unique_ptr<const HeaderChanges> changes_;
};

}  // namespace holdfast::rules
