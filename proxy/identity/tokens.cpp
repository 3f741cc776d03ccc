#include "proxy/identity/tokens.hpp"

namespace holdfast::identity {
namespace {

enum class Signature : std::uint8_t { valid, invalid, key_unknown };

Signature check_signature(const Jws& jws, const Issuer& issuer) {
  if (!issuer.keys_are_usable()) return Signature::key_unknown;
  const std::string_view wanted = jws.header["kid"].text;
  const std::shared_ptr<const KeySet> keys = issuer.keys->get();
  bool found_named_key = false;
  for (const Key& key : *keys) {
    const bool both_named = !wanted.empty() && !key.id().empty();
    if (both_named && key.id() != wanted) continue;
    if (key.verifies(jws)) return Signature::valid;
    found_named_key = found_named_key || both_named;
  }
  return found_named_key ? Signature::invalid : Signature::key_unknown;
}

/// Whether a key server could publish a key for it; no fetch can rescue any other token.
bool is_public_key_algorithm(std::string_view algorithm) {
  return algorithm.starts_with("RS") || algorithm.starts_with("PS") || algorithm.starts_with("ES");
}

bool is_for_audience(const json::Value& audience, const IssuerSettings& settings) {
  const auto accepted = [&](const json::Value& name) {
    return name.is(json::Kind::string) && std::ranges::count(settings.audiences, name.text) != 0;
  };
  return accepted(audience) ||
         (audience.is(json::Kind::array) && std::ranges::any_of(audience.children, accepted));
}

/// Checks all but the signature.
std::variant<rules::Subject, rules::Rejection> read_claims(const json::Value& claims,
                                                           const IssuerSettings& settings) {
  const WallTime now = support::wall_time();
  if (!is_for_audience(claims["aud"], settings)) {
    return unauthenticated("The token is for another audience.");
  }
  const std::optional<double> expiry = claims["exp"].number();
  if (!expiry) return unauthenticated("The token has no expiry.");
  const WallTime expires = from_unix_seconds(*expiry) + settings.leeway;
  if (now >= expires) return unauthenticated("The token has expired.");
  if (claims["nbf"].is_set()) {
    const std::optional<double> start = claims["nbf"].number();
    if (!start || now + settings.leeway < from_unix_seconds(*start)) {
      return unauthenticated("The token is not valid yet.");
    }
  }
  const std::string_view id = claims["sub"].string().value_or("");
  if (!text::survives_as_header(id)) return unauthenticated("The token has no usable subject.");

  rules::Subject subject;
  subject.id = id;
  subject.issuer = settings.issuer;
  subject.expires = expires;
  subject.leeway = settings.leeway;
  if (settings.tenant_claim.empty()) return subject;
  if (const json::Value& tenant = claims.at(settings.tenant_claim); tenant.is_set()) {
    if (tenant.is(json::Kind::boolean) || !text::survives_as_header(tenant.text)) {
      return unauthenticated("The token's tenant is not a usable name.");
    }
    subject.tenant = tenant.text;
  }
  return subject;
}

}  // namespace

Issuer::Issuer(IssuerSettings chosen, support::Reloader& reloader, formats::Problems& problems)
    : settings(std::move(chosen)) {
  const auto watch = [&](const formats::FileRef& file, KeySet (*read)(const formats::FileRef&)) {
    keys = reloader.watch<KeySet>(
        {file}, problems, [file, read](formats::Problems& /*found*/) { return read(file); });
  };
  if (settings.key_file) watch(*settings.key_file, read_key_file);
  if (settings.secret_file) watch(*settings.secret_file, read_secret_file);
  if (settings.key_server) {
    server = std::make_unique<KeyServer>(settings.issuer, *settings.key_server, reloader, problems);
    keys = server->keys();
  }
}

SubjectPtr TokenVerifier::remembered(std::string_view token) {
  const Verified* found = verified_.find(token);
  if (found == nullptr) return nullptr;
  const Issuer& issuer = *found->issuer;
  // The memory ends at `exp` itself. Within the leeway a token is verified anew each time.
  const bool holds = issuer.keys->version() == found->keys_version && issuer.keys_are_usable() &&
                     support::wall_time() + issuer.settings.leeway < found->subject->expires;
  return holds ? found->subject : nullptr;
}

net::Task<Identified> TokenVerifier::verify(std::string_view token, net::Waiter& waiter,
                                            const support::FairQuota::Share& request) {
  std::optional<Jws> jws = Jws::parse(token);
  if (!jws) co_return unauthenticated("The bearer token is not a signed JWT.");
  const auto parsed = json::parse(jws->payload);
  const auto* claims = std::get_if<json::Value>(&parsed);
  if (claims == nullptr) co_return unauthenticated("The token's claims are not valid JSON.");
  if (!jws->header["crit"].is(json::Kind::absent)) {
    co_return unauthenticated("The token needs an extension that is not supported.");
  }
  const auto issuer = std::ranges::find_if(issuers_, [&](const Issuer& candidate) {
    return (*claims)["iss"].string() == candidate.settings.issuer;
  });
  if (issuer == issuers_.end()) co_return unauthenticated("The token's issuer is not accepted.");
  auto read = read_claims(*claims, issuer->settings);
  if (auto* rejection = std::get_if<rules::Rejection>(&read)) co_return std::move(*rejection);

  // Read first: if the keys change during the check, the memory of it is void.
  std::uint64_t keys_version = issuer->keys->version();
  Signature signature = check_signature(*jws, *issuer);
  if (signature == Signature::key_unknown && issuer->server &&
      is_public_key_algorithm(jws->header["alg"].text)) {
    // Anyone can forge such a token, so all who wait are one caller. Each holds its parsed claims,
    // and a request that is nobody's yet.
    constexpr std::uint64_t unverified = 2;
    constexpr std::size_t for_each_byte = 64;
    support::FairQuota::Share waiting({request.account().quota, unverified});
    if (!waiting.take((2 * request.size()) + (for_each_byte * token.size()))) {
      co_return rules::CannotDetermine(rules::cause::keys_unavailable,
                                       rules::Fault::not_the_pdps_health,
                                       "too many tokens are waiting for keys");
    }
    const bool keys_are_current = co_await issuer->server->refetch(waiter);
    keys_version = issuer->keys->version();
    signature = check_signature(*jws, *issuer);
    if (signature == Signature::key_unknown && !(keys_are_current && issuer->keys_are_usable())) {
      co_return rules::CannotDetermine(
          rules::cause::keys_unavailable, rules::Fault::not_the_pdps_health,
          "the keys of " + issuer->settings.issuer + " cannot be fetched");
    }
  }
  if (signature != Signature::valid) {
    co_return unauthenticated("The token is not signed by a key of its issuer.");
  }
  auto subject = std::make_shared<rules::Subject>(std::get<rules::Subject>(std::move(read)));
  subject->claims = std::move(jws->payload);
  verified_.put(token, {subject, &*issuer, keys_version},
                sizeof(rules::Subject) + subject->claims.capacity() + subject->id.size());
  co_return subject;
}

}  // namespace holdfast::identity
