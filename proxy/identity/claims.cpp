#include "proxy/identity/claims.hpp"

#include <fmt/format.h>

namespace holdfast::identity {
namespace {

using rules::Rejection;

template <class Predicate>
bool is_or_holds(const json::Value& claim, Predicate is_wanted) {
  return claim.is(json::Kind::array) ? std::ranges::any_of(claim.children, is_wanted)
                                     : is_wanted(claim);
}

std::optional<Rejection> check_audience(const json::Value& claims, const ClaimSettings& settings) {
  const json::Value& audience = claims.at(settings.audience);
  const auto is_accepted = [&](const json::Value& name) {
    return name.is(json::Kind::string) && std::ranges::count(settings.audiences, name.text) != 0;
  };
  if (settings.audiences.empty() || is_or_holds(audience, is_accepted)) return std::nullopt;
  if (!audience.is_set()) {
    return unauthenticated(fmt::format(
        "The token has no audience in '{}'. If another claim names it, set audience_claim.",
        fmt::join(settings.audience, ".")));
  }
  return unauthenticated(
      fmt::format("The token is for another audience: {}. Here, audience is \"{}\".",
                  quoted(audience), fmt::join(settings.audiences, "\" or \"")));
}

std::optional<Rejection> check_required(const json::Value& claims, const ClaimSettings& settings) {
  for (const json::Value& wanted : settings.required) {
    const auto is_wanted = [&](const json::Value& value) {
      return value.is_set() && value.text == wanted.text;
    };
    const json::Value& claim = claims[wanted.key];
    if (wanted.is_set() ? is_or_holds(claim, is_wanted) : !claim.is_set()) continue;
    return unauthenticated(
        fmt::format("The credential's '{}' must be {}, as the setting 'require' says.", wanted.key,
                    wanted.is_set() ? quoted(wanted) : "absent"));
  }
  return std::nullopt;
}

/// Applications often number their users and tenants.
bool is_usable_name(const json::Value& claim) {
  return !claim.is(json::Kind::boolean) && text::survives_as_header(claim.text);
}

}  // namespace

std::variant<rules::Subject, Rejection> read_subject(const json::Value& claims,
                                                     const ClaimSettings& settings) {
  if (auto rejection = check_audience(claims, settings)) return std::move(*rejection);
  if (auto rejection = check_required(claims, settings)) return std::move(*rejection);
  const json::Value& id = claims.at(settings.subject);
  if (!is_usable_name(id)) {
    return unauthenticated(
        fmt::format("The credential has no usable subject in '{}'. If another claim names it, set "
                    "subject_claim.",
                    fmt::join(settings.subject, ".")));
  }
  rules::Subject subject;
  subject.id = id.text;
  if (settings.tenant.empty()) return subject;
  const json::Value& tenant = claims.at(settings.tenant);
  if (tenant.is_set() && !is_usable_name(tenant))
    return unauthenticated("The token's tenant is not a usable name.");
  subject.tenant = tenant.text;
  return subject;
}

std::optional<rules::Subject::Binding> read_binding(const json::Value& claims,
                                                    const ClaimSettings& settings) {
  const json::Value& confirmation = claims["cnf"];
  if (!confirmation.is_set()) return std::nullopt;
  return rules::Subject::Binding{std::string(confirmation["x5t#S256"].string().value_or("")),
                                 settings.upstream_checks_binding};
}

TokenKind marked_kind(const json::Value& claims) {
  for (const char* name : {"token_type", "token_use", "typ"}) {
    const std::string kind = text::lowered(claims[name].text);
    if (kind.starts_with("refresh") || kind == "offline") return TokenKind::refresh;
    if (kind == "id" || kind == "id_token") return TokenKind::id;
  }
  return TokenKind::unmarked;
}

std::string quoted(const json::Value& claim) {
  constexpr std::size_t longest = 200;
  if (!claim.is_set()) return "missing";
  return text::printable(text::clipped(json::Writer().value(claim).view(), longest));
}

}  // namespace holdfast::identity
