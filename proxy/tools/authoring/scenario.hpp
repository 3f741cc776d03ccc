#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace holdfast::authoring {

/// One way for the PDP, or what the question needs, to behave in a drill.
struct Scenario {
  enum class Kind : std::uint8_t {
    /// The PDP sends `status`, `type` and `body`.
    answers,
    silent,
    down,
    hangs_up,
    /// As `silent`, and other callers' questions have timed out too.
    silent_for_many,
    /// The answer names no bundle, and one is required.
    lacks_bundle,
    circuit_open,
    overloaded,
    input_down,
    /// The PDP is down, and the snapshot is past its bounds or says no.
    snapshot_too_old,
    snapshot_denies,
  };
  /// What has really happened, which is what a result is judged against.
  enum class Truth : std::uint8_t { allow, no, outage, no_answer };

  /// In every outage but two, it does.
  [[nodiscard]] constexpr bool fails_probe() const {
    return truth == Truth::outage && kind != Kind::silent_for_many && kind != Kind::lacks_bundle;
  }

  std::string_view name;
  Truth truth;
  Kind kind = Kind::answers;
  std::string_view body{};
  int status = 200;
  std::string_view type = "application/json";
};

inline constexpr auto scenarios = [] {
  using enum Scenario::Kind;
  using enum Scenario::Truth;
  constexpr std::string_view yes = R"({"result":true})";
  // Wherever a failure has room for an allow, it carries one.
  return std::to_array<Scenario>({
      {"allow", allow, answers, yes},
      {"deny", no, answers, R"({"result":false})"},
      {"pending", no, answers, R"({"result":{"allow":true,"pending":"drill.pending"}})"},
      {"timeout", outage, silent},
      {"connection refused", outage, down},
      {"connection closed", outage, hangs_up},
      {"HTTP 429", outage, answers, yes, 429},
      {"HTTP 503", outage, answers, yes, 503},
      {"not JSON", outage, answers, yes, 200, "text/html"},
      {"broken JSON", outage, answers, R"({"result":true)"},
      {"undefined, probe fails", outage, answers, "{}"},
      {"bundle missing", outage, lacks_bundle, yes},
      {"timeout, many callers", outage, silent_for_many},
      {"circuit open", outage, circuit_open},
      {"down, snapshot denies", outage, snapshot_denies},
      {"down, snapshot too old", outage, snapshot_too_old},
      {"timeout, one caller", no_answer, silent},
      {"closed, one caller", no_answer, hangs_up},
      {"HTTP 503, one caller", no_answer, answers, yes, 503},
      {"HTTP 403", no_answer, answers, yes, 403},
      {"evaluation error", no_answer, answers, R"({"code":"eval_conflict_error","result":true})",
       500},
      {"undefined", no_answer, answers, "{}"},
      {"policy cannot tell", no_answer, answers,
       R"({"result":{"allow":true,"indeterminate":"drill.unsure"}})"},
      {"too many questions", no_answer, overloaded, yes},
      {"input down", no_answer, input_down, yes},
  });
}();

}  // namespace holdfast::authoring
