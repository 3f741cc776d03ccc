#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "formats/json.hpp"
#include "formats/units.hpp"
#include "rules/result.hpp"

namespace holdfast::rules {

enum class Protocol : std::uint8_t { opa, authzen, envoy };

/// `envoy` differs from `opa` only in the input and the result.
constexpr bool is_opa(Protocol protocol) {
  return protocol != Protocol::authzen;
}

/// The query that asks OPA to name its bundles and, if `strict`, to report a builtin's failure.
constexpr std::string_view opa_options(bool strict) {
  return strict ? "strict-builtin-errors=true&provenance=true" : "provenance=true";
}

/// A whole HTTP response from the PDP.
struct Answer {
  int status = 0;
  std::string_view content_type;
  std::string_view body;
};

/// The cause for any status but 200.
CannotDetermine status_failure(int status, std::string_view body);

/// The only code that turns an answer into an allow.
class AnswerReader {
 public:
  /// An answer from a PDP that lacks one of `required_bundles` is no decision.
  AnswerReader(Protocol protocol, Instant received,
               std::span<const std::string> required_bundles = {})
      : protocol_(protocol), received_(received), required_bundles_(required_bundles) {}

  /// For an answer from the snapshot that passed the gate.
  AnswerReader(const GatePass& pass, Instant received, Protocol protocol = Protocol::opa)
      : protocol_(protocol), received_(received), pass_(&pass) {}

  /// An allow's `headers` count only if they are among these folded names.
  AnswerReader& with_policy_headers(std::span<const std::string> names) {
    policy_headers_ = names;
    return *this;
  }

  AnswerReader& with_provenance(bool is_wanted) {
    keeps_provenance_ = is_wanted;
    return *this;
  }

  [[nodiscard]] Result read(const Answer& answer) const;

 private:
  [[nodiscard]] Result read_opa(const json::Value& answer) const;
  [[nodiscard]] Result read_opa_result(const json::Value& result, const json::Value& answer) const;
  [[nodiscard]] Result read_envoy_result(const json::Value& result,
                                         const json::Value& answer) const;
  [[nodiscard]] Permit new_permit() const;
  [[nodiscard]] Result read_authzen(const json::Value& answer) const;
  /// `details` may have a `reason` and `headers`.
  [[nodiscard]] Result decided(bool allow, const json::Value& details, std::string revision) const;

  Protocol protocol_;
  Instant received_;
  std::span<const std::string> required_bundles_;
  std::span<const std::string> policy_headers_;
  const GatePass* pass_ = nullptr;
  bool keeps_provenance_ = false;
};

}  // namespace holdfast::rules
