#include "proxy/identity/authenticator.hpp"

#include "proxy/support/digest.hpp"

namespace holdfast::identity {
namespace {

using rules::Rejection;

std::string_view bearer_token(const http::RequestHead& head) {
  std::string_view credentials = head.headers["authorization"];
  if (!text::equal_ignoring_case(text::take_until(credentials, ' '), "bearer")) return {};
  return text::trimmed(credentials);
}

Rejection ambiguous(std::string_view detail) {
  return {400, std::string(detail)};
}

Identified by_header(const http::RequestHead& head, const TrustedHeaders& names) {
  if (head.headers.count(names.subject) > 1)
    return ambiguous("The request repeats the identity header.");
  auto subject = std::make_shared<rules::Subject>();
  subject->id = head.headers[names.subject];
  subject->issuer = trusted_header_issuer;
  if (!text::survives_as_header(subject->id)) {
    return unauthenticated("The identity header holds no usable name.");
  }
  if (names.groups.empty()) return subject;

  json::Writer claims;
  claims.begin_object().key("groups").begin_array();
  for (const auto [name, value] : head.headers) {
    if (!text::equal_ignoring_case(name, names.groups)) continue;
    if (!text::is_utf8(value)) return ambiguous("The groups header is not UTF-8.");
    for (const std::string_view group : text::list_items(value)) claims.string(group);
  }
  subject->claims = claims.end_array().end_object().str();
  return subject;
}

Identified by_certificate(const net::PeerCertificate& certificate) {
  if (support::wall_time() > certificate.expires) {
    return unauthenticated("The client certificate has expired.");
  }
  if (!text::survives_as_header(certificate.name)) {
    return unauthenticated("The client certificate must have one URI name, or else a subject.");
  }
  auto subject = std::make_shared<rules::Subject>();
  subject->id = certificate.name;
  subject->issuer = certificate_issuer;
  subject->expires = certificate.expires;
  return subject;
}

}  // namespace

Methods::Methods(Settings chosen, support::Reloader& reloader, formats::Problems& problems)
    : settings(std::move(chosen)) {
  for (const IssuerSettings& issuer : settings.jwt)
    issuers.emplace_back(issuer, reloader, problems);
  if (settings.api_keys_file) {
    api_keys = reloader.watch<ApiKeys>({*settings.api_keys_file}, problems,
                                       [file = *settings.api_keys_file](formats::Problems& found) {
                                         return read_api_keys(file, found);
                                       });
  }
}

SubjectPtr Methods::recheck(const SubjectPtr& earlier) const {
  const std::string& issuer = earlier->issuer;
  if (issuer == api_key_issuer && api_keys) {
    const std::shared_ptr<const ApiKeys> keys = api_keys->get();
    const auto found = keys->find(earlier->key_digest);
    return found != keys->end() && found->second->id == earlier->id ? found->second : nullptr;
  }
  const bool accepted = (issuer == trusted_header_issuer && settings.trusted_header) ||
                        (issuer == certificate_issuer && settings.client_certificate) ||
                        std::ranges::count(settings.jwt, issuer, &IssuerSettings::issuer) != 0;
  return accepted ? earlier : nullptr;
}

net::Task<Identified> Authenticator::identify(http::Downstream& caller, bool peer_is_trusted) {
  const http::RequestHead& head = caller.head();
  const http::Peer& peer = caller.peer();
  const Settings& settings = methods_.settings;
  const bool takes_tokens = !methods_.issuers.empty();
  const std::string_view bearer = takes_tokens || methods_.api_keys ? bearer_token(head) : "";
  if (const std::size_t keys = methods_.api_keys ? head.headers.count(api_key_header) : 0;
      keys > 0) {
    if (keys > 1 || !bearer.empty()) co_return ambiguous("The request has two credentials.");
    co_return by_api_key(head.headers[api_key_header]);
  }
  if (!bearer.empty()) {
    if (SubjectPtr known = tokens_.remembered(bearer)) co_return known;
    if (methods_.api_keys) {
      Identified holder = by_api_key(bearer);
      const bool could_be_token = takes_tokens && std::ranges::count(bearer, '.') == 2;
      if (std::holds_alternative<SubjectPtr>(holder) || !could_be_token) co_return holder;
    }
    co_return co_await tokens_.verify(bearer, caller.waiter(), caller.memory());
  }
  if (settings.trusted_header && peer_is_trusted &&
      head.headers.count(settings.trusted_header->subject) > 0) {
    co_return by_header(head, *settings.trusted_header);
  }
  if (settings.client_certificate && peer.certificate) co_return by_certificate(*peer.certificate);
  co_return unauthenticated("The request has no credential that is accepted here.");
}

Identified Authenticator::by_api_key(std::string_view key) const {
  const std::shared_ptr<const ApiKeys> keys = methods_.api_keys->get();
  const auto found = keys->find(support::sha256(key));
  if (key.empty() || found == keys->end()) return unauthenticated("The API key is not known.");
  return found->second;
}

}  // namespace holdfast::identity
