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

/// What to make of a failure of one of OPA's builtins.
enum class BuiltinErrors : std::uint8_t {
  no_answer,
  ignored,
  /// A policy for Envoy counts on it that a junk token is merely undefined. But a failed call to
  /// another server must not become an allow. So it is asked strictly first, and then if need be
  /// leniently.
  ignored_unless_remote,
};

/// The query that asks OPA to name its bundles, and to report a builtin's failure if it matters.
constexpr std::string_view opa_options(BuiltinErrors errors) {
  return errors == BuiltinErrors::ignored ? "provenance=true"
                                          : "strict-builtin-errors=true&provenance=true";
}
/// For the second question. Only the metrics show whether the policy called a server.
inline constexpr std::string_view lenient_opa_options = "metrics=true&provenance=true";

inline bool needs_lenient_question(BuiltinErrors errors, const Result& result) {
  const auto* failure = std::get_if<CannotDetermine>(&result);
  return errors == BuiltinErrors::ignored_unless_remote && failure != nullptr &&
         failure->is_ignorable;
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

  /// For the answer to a question with `lenient_opa_options`.
  AnswerReader& after_builtin_error(bool is_so) {
    may_hide_errors_ = is_so;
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
  bool may_hide_errors_ = false;
};

}  // namespace holdfast::rules
