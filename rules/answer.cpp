#include "rules/answer.hpp"

#include <fmt/core.h>

#include "formats/media_type.hpp"
#include "formats/text.hpp"
#include "rules/envoy_result.hpp"
#include "rules/policy_headers.hpp"

namespace holdfast::rules {
namespace {

/// Bounds what a policy can add to each response and record.
constexpr std::size_t longest_policy_text = 1024;

std::string clipped(std::string_view text) {
  return std::string(text::clipped(text, longest_policy_text));
}

CannotDetermine unrecognized(std::string detail) {
  return {cause::malformed_response, Fault::not_the_pdps_health, std::move(detail)};
}

/// OPA's account of a failed evaluation; null if `body` is about something else.
const json::Value* evaluation_error(const json::Value& body) {
  const auto is_evaluation = [](const json::Value& entry) {
    return entry["code"].text.starts_with("eval_");
  };
  if (is_evaluation(body)) return &body;
  const auto found = std::ranges::find_if(body["errors"].children, is_evaluation);
  return found == body["errors"].children.end() ? nullptr : &*found;
}

/// Its message can quote inputs, so only the code and the place are given.
CannotDetermine policy_failure(std::string_view name, const json::Value& error) {
  const std::string& code = error["code"].text;
  const json::Value& place = error["location"];
  const std::string where =
      place.is_set() ? fmt::format(" at {}:{}", place["file"].text, place["row"].text) : "";
  CannotDetermine failure(name, Fault::not_the_pdps_health,
                          "the policy failed: " + clipped(code + where));
  // A builtin's error begins with its name.
  const std::string& message = error["message"].text;
  const bool is_remote =
      message.starts_with("http.send") || message.starts_with("net.lookup_ip_addr");
  failure.is_ignorable = (code == "eval_builtin_error" || code == "eval_type_error") && !is_remote;
  failure.source_failed = code == "eval_builtin_error" && is_remote;
  return failure;
}

std::string bundle_revision(const json::Value& answer) {
  const std::vector<json::Value>& bundles = answer["provenance"]["bundles"].children;
  if (bundles.size() == 1) return clipped(bundles.front()["revision"].text);
  std::string revisions;
  for (const json::Value& bundle : bundles) {
    const std::string& revision = bundle["revision"].text;
    if (revision.empty()) continue;
    text::append(revisions, revisions.empty() ? "" : ",", bundle.key, "=", revision);
  }
  return clipped(revisions);
}

Provenance provenance_of(const json::Value& answer) {
  Provenance provenance{clipped(answer["result"]["revision"].text), {}};
  for (const json::Value& bundle : answer["provenance"]["bundles"].children)
    provenance.bundles.push_back({bundle.key, clipped(bundle["revision"].text)});
  return provenance;
}

std::string_view hint_for(int status) {
  if (status == 404 || status == 405) {
    return "pdp.url names nothing that decides; OPA's path is /v1/data/PACKAGE/RULE, and AuthZEN's "
           "is /access/v1/evaluation";
  }
  if (status == 401 || status == 403)
    return "the PDP refuses Holdfast itself; check pdp.token_file and pdp.tls";
  return status / 100 == 3 ? "redirects are not followed; put the final URL in pdp.url" : "";
}

bool is_name(const json::Value& value) {
  return value.is(json::Kind::string) && !value.text.empty();
}

}  // namespace

CannotDetermine status_failure(int status, std::string_view body) {
  const std::string name = fmt::format("pdp.http-{}", status);
  const json::Value account =
      status == 500 || status == 422 ? json::parse_or_absent(body) : json::Value();
  if (const json::Value* error = evaluation_error(account)) return policy_failure(name, *error);
  std::string detail(hint_for(status));
  // OPA's answer when its system.authz policy has no default, and no rule for this client.
  if (const std::string& message = account["message"].text;
      message.starts_with("authorization policy missing or undefined"))
    detail = fmt::format("OPA says \"{}\": {}", clipped(message), hint_for(401));
  // The second is OpenFGA's.
  const bool is_throttle = status == 429 || account["code"].text == "throttled_timeout_error";
  const bool passing = status == 408 || is_throttle || (status >= 500 && status <= 599);
  CannotDetermine failure(name, passing ? Fault::passing : Fault::not_the_pdps_health,
                          std::move(detail));
  failure.is_throttle = is_throttle;
  return failure;
}

Result AnswerReader::read(const Answer& answer) const {
  if (answer.status != 200) return status_failure(answer.status, answer.body);
  const formats::MediaType type(answer.content_type);
  if (type.essence() != "application/json") {
    return CannotDetermine(cause::unexpected_content_type, Fault::lasting);
  }
  if (!type.is_utf8()) {
    return CannotDetermine(cause::malformed_response, Fault::lasting, "the charset is not UTF-8");
  }
  const auto parsed = json::parse(answer.body);
  if (const auto* error = std::get_if<json::Error>(&parsed)) {
    return CannotDetermine(cause::malformed_response, Fault::lasting,
                           "invalid JSON: " + error->reason);
  }
  const auto& document = std::get<json::Value>(parsed);
  Result result = is_opa(protocol_) ? read_opa(document) : read_authzen(document);
  auto* decision = std::get_if<Decided>(&result);
  if (decision == nullptr) return result;
  if (may_hide_errors_ && std::holds_alternative<Allowed>(decision->verdict) &&
      (!document["metrics"].is_set() ||
       document["metrics"]["timer_rego_builtin_http_send_ns"].is_set())) {
    return CannotDetermine("pdp.evaluation-error", Fault::not_the_pdps_health,
                           "a builtin failed and the policy called http.send, so its allow may "
                           "rest on a call that failed too");
  }
  if (keeps_provenance_)
    decision->provenance = std::make_shared<const Provenance>(provenance_of(document));
  for (const json::Value& bundle : document["provenance"]["bundles"].children)
    decision->bundle_set += std::hash<std::string>()(bundle.key);
  return result;
}

Result AnswerReader::read_opa(const json::Value& answer) const {
  for (const std::string& bundle : required_bundles_) {
    if (answer["provenance"]["bundles"][bundle].is_set()) continue;
    return CannotDetermine::outage(cause::not_ready, Fault::lasting,
                                   fmt::format("the PDP has not loaded the bundle '{}'", bundle));
  }
  // OPA warns when it saw no input, and then it is the default rule that has answered.
  if (answer["warning"].is_set()) return unrecognized("OPA answered with a warning");
  if (pass_ != nullptr && bundle_revision(answer) != pass_->snapshot().revision_text()) {
    return unrecognized("the answer is not from the verified revision");
  }
  const json::Value& result = answer["result"];
  if (result.is(json::Kind::absent)) {
    return CannotDetermine(
        cause::malformed_response, Fault::undefined,
        fmt::format("the result is undefined: no rule matched, or {} names no rule",
                    pass_ == nullptr ? "pdp.url" : "snapshot.query"));
  }
  return protocol_ == Protocol::envoy ? read_envoy_result(result, answer)
                                      : read_opa_result(result, answer);
}

Result AnswerReader::read_opa_result(const json::Value& result, const json::Value& answer) const {
  // An allow must be exact in every part. A denial stands however it is decorated.
  const bool denies = result["allow"].boolean() == false;
  const auto says = [&](const json::Value& value) {
    return denies ? is_name(value) : !value.is(json::Kind::absent);
  };
  if (const json::Value& cause = result["indeterminate"]; says(cause)) {
    if (!is_name(cause)) return unrecognized("'indeterminate' is not the name of a cause");
    return CannotDetermine(clipped(cause.text), Fault::declared_by_policy);
  }

  const json::Value& stated = result["revision"];
  const bool has_revision = stated.is(json::Kind::number) || stated.is(json::Kind::string);
  std::string revision =
      has_revision && pass_ == nullptr ? clipped(stated.text) : bundle_revision(answer);
  if (const json::Value& pending = result["pending"]; says(pending)) {
    if (!is_name(pending)) return unrecognized("'pending' is not the name of a reason");
    return Decided{Pending{}, clipped(pending.text), std::move(revision)};
  }

  const std::optional<bool> allow =
      (result.is(json::Kind::object) ? result["allow"] : result).boolean();
  if (!allow) {
    return unrecognized(result["allowed"].is_set()
                            ? "the result has 'allowed', as for Envoy; set pdp.protocol to envoy"
                            : "the result is neither a boolean nor an object with 'allow'");
  }
  const json::Value& reason = result["reason"];
  if (*allow && ((reason.is_set() && !reason.string()) || (stated.is_set() && !has_revision))) {
    return unrecognized("'reason' or 'revision' has the wrong type");
  }
  return decided(*allow, result, std::move(revision));
}

Result AnswerReader::read_envoy_result(const json::Value& result, const json::Value& answer) const {
  const std::optional<bool> allowed =
      (result.is(json::Kind::object) ? result["allowed"] : result).boolean();
  if (!allowed) return unrecognized("the result is neither a boolean nor an object with 'allowed'");
  EnvoyReading reading =
      *allowed ? read_envoy_allow(result, policy_headers_) : read_envoy_denial(result);
  if (auto* obstacle = std::get_if<std::string>(&reading)) {
    CannotDetermine failure = unrecognized(std::move(*obstacle));
    // Envoy would not have run it either way.
    failure.hides_refusal = true;
    return failure;
  }
  auto& effects = std::get<EnvoyEffects>(reading);
  Decided decision{Denied{}, clipped(result["reason"].string().value_or("")),
                   bundle_revision(answer)};
  decision.response = std::move(effects.response);
  if (!*allowed) return decision;
  Permit permit = new_permit();
  permit.changes_ = std::make_unique<RequestChanges>(std::move(effects.changes));
  decision.verdict = Allowed{std::move(permit)};
  return decision;
}

Permit AnswerReader::new_permit() const {
  const Instant expires = received_ + Permit::lifetime;
  return pass_ == nullptr ? Permit(Authority::pdp, expires)
                          : Permit(Authority::local, std::min(expires, pass_->expires()));
}

Result AnswerReader::read_authzen(const json::Value& answer) const {
  const json::Value& context = answer["context"];
  const std::optional<bool> allow = answer["decision"].boolean();
  // AuthZEN lets a PDP explain a denial as an error with a status, such as 403 or 404.
  const auto status = text::to_number<int>(context["error"]["status"].text);
  const bool explains_denial = allow == false && status && *status / 100 != 5;
  if (context["error"].is_set() && !explains_denial) {
    return CannotDetermine("pdp.evaluation-error", Fault::not_the_pdps_health,
                           "the answer has context.error");
  }
  if (!allow) return unrecognized("'decision' is not a boolean");
  // Holdfast can carry out none, and the allow holds only if all are carried out.
  const json::Value& obligations = context["obligations"];
  if (*allow && (!obligations.children.empty() || !obligations.text.empty())) {
    CannotDetermine failure(cause::unmet_obligation, Fault::not_the_pdps_health,
                            "the allow has context.obligations, which Holdfast cannot carry out");
    failure.hides_refusal = true;
    return failure;
  }
  return decided(*allow, context, {});
}

Result AnswerReader::decided(bool allow, const json::Value& details, std::string revision) const {
  Decided decision{Denied{}, clipped(details["reason"].string().value_or("")), std::move(revision)};
  if (!allow) return decision;
  auto headers = read_policy_headers(details["headers"], policy_headers_);
  if (!headers) return unrecognized("'headers' must give each name lines of text, 32KiB in all");
  Permit permit = new_permit();
  if (!headers->empty())
    permit.changes_ = std::make_unique<RequestChanges>(RequestChanges{std::move(*headers)});
  decision.verdict = Allowed{std::move(permit)};
  return decision;
}

}  // namespace holdfast::rules
