#include <fmt/core.h>

#include "proxy/config/sections.hpp"

namespace holdfast::config {
namespace {

using formats::BadValue;

std::optional<formats::Url> discovery_url(const yaml::Value& value, std::string_view issuer) {
  if (issuer.empty()) return std::nullopt;
  if (issuer.ends_with('/')) issuer.remove_suffix(1);
  try {
    formats::Url url =
        formats::parse_url(std::string(issuer) + "/.well-known/openid-configuration");
    if (url.socket_path.empty()) return url;
  } catch (const BadValue&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  value.complain("is no http(s) URL to discover keys from; add jwks_url, key_file or secret_file");
  return std::nullopt;
}

identity::KeyServerSettings read_key_server(const yaml::Mapping& keys, std::string_view issuer) {
  identity::KeyServerSettings server;
  server.discovery = !keys["jwks_url"];
  server.endpoint =
      formats::read_endpoint(server.discovery ? discovery_url(keys["issuer"], issuer)
                                              : keys["jwks_url"].as(formats::parse_url),
                             keys);
  yaml::assign(server.timeout, keys["timeout"].duration());
  yaml::assign(server.max_key_age, keys["max_key_age"].duration(std::chrono::seconds(1)));
  server.refresh = std::min(server.refresh, server.max_key_age / 2);
  yaml::assign(server.refresh, keys["refresh"].duration(std::chrono::milliseconds(100)));
  if (server.refresh >= server.max_key_age) {
    keys["refresh"].complain("must be shorter than max_key_age, or good keys would lapse");
  }
  return server;
}

identity::IssuerSettings read_issuer(const yaml::Value& value) {
  const yaml::Mapping keys =
      value.mapping({"issuer", "audience", "tenant_claim", "leeway", "jwks_url", "key_file",
                     "secret_file", "tls", "token_file", "timeout", "refresh", "max_key_age"});
  identity::IssuerSettings issuer;
  yaml::assign(issuer.issuer, keys.require("issuer", "https://idp.example").text());
  if (issuer.issuer.starts_with("holdfast:")) {
    keys["issuer"].complain(
        "names that start with 'holdfast:' are kept for other kinds of identity");
  }
  const yaml::Value audience = keys.require("audience", "my-service");
  if (audience && audience.items().empty()) audience.complain("needs a name, like my-service");
  for (const yaml::Value& item : audience.items())
    issuer.audiences.push_back(item.text().value_or(""));
  issuer.tenant_claim = rules::read_claim_path(keys["tenant_claim"]);
  yaml::assign(issuer.leeway, keys["leeway"].duration(Duration(0)));
  issuer.key_file = keys["key_file"].file();
  issuer.secret_file = keys["secret_file"].file();

  if (!keys["key_file"] && !keys["secret_file"]) {
    issuer.key_server = read_key_server(keys, issuer.issuer);
  } else if (keys["jwks_url"] || (keys["key_file"] && keys["secret_file"])) {
    value.complain("keep only one of jwks_url, key_file and secret_file");
  } else {
    for (const std::string_view key : {"tls", "token_file", "timeout", "refresh", "max_key_age"}) {
      if (keys[key]) keys[key].complain("has no effect when the keys come from a file; remove it");
    }
  }
  return issuer;
}

identity::TrustedHeaders read_trusted_header(const yaml::Value& value, const Config& config) {
  const yaml::Mapping keys = value.mapping({"subject", "groups"});
  identity::TrustedHeaders names;
  yaml::assign(names.subject, keys.require("subject", "X-Forwarded-User").as(parse_header_name));
  yaml::assign(names.groups, keys["groups"].as(parse_header_name));
  if (config.gateway.trusted_proxies.empty() && config.roles.trusted_proxies.empty()) {
    value.complain("is believed only from trusted_proxies, which is empty; list the proxy there");
  }
  return names;
}

}  // namespace

identity::Settings read_identity(const yaml::Value& value, const Config& config) {
  const yaml::Mapping keys =
      value.mapping({"jwt", "api_keys_file", "trusted_header", "client_certificate"});
  identity::Settings settings;
  for (const yaml::Value& item : keys["jwt"].items()) {
    identity::IssuerSettings issuer = read_issuer(item);
    if (!issuer.issuer.empty() &&
        std::ranges::count(settings.jwt, issuer.issuer, &identity::IssuerSettings::issuer) != 0) {
      item.complain("this issuer is listed twice; 'audience' takes a list if it has several");
    }
    settings.jwt.push_back(std::move(issuer));
  }
  settings.api_keys_file = keys["api_keys_file"].file();
  if (keys["trusted_header"])
    settings.trusted_header = read_trusted_header(keys["trusted_header"], config);
  yaml::assign(settings.client_certificate, keys["client_certificate"].boolean());
  if (settings.client_certificate && !(config.main.tls && config.main.tls->client_ca_file)) {
    keys["client_certificate"].complain("needs tls.client_ca_file, to verify the certificates");
  }
  if (settings.jwt.empty() && !keys["api_keys_file"] && !settings.trusted_header &&
      !settings.client_certificate) {
    value.complain("needs jwt, api_keys_file, trusted_header or client_certificate");
  }
  return settings;
}

}  // namespace holdfast::config
