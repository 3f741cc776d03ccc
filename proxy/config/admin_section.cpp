#include <fmt/format.h>

#include "proxy/config/sections.hpp"

namespace holdfast::config {
namespace {

std::string parse_public_url(const std::string& written) {
  const formats::Url url = formats::parse_url(written);
  if (!url.socket_path.empty() || url.target.find_first_of("?<>|") != std::string::npos)
    throw formats::BadValue(
        "expected the console's address as people open it, like https://holdfast.example/");
  return url.origin() + url.target + (url.target.ends_with('/') ? "" : "/");
}

}  // namespace

std::optional<admin::LoginSettings> read_login(const yaml::Value& value) {
  if (!value) return std::nullopt;
  const yaml::Mapping keys = value.mapping({"issuer", "client_id", "scope", "tls"});
  admin::LoginSettings login;
  yaml::assign(login.issuer, keys.require("issuer", "https://idp.example").text());
  yaml::assign(login.client_id, keys.require("client_id", "holdfast-console").text());
  login.endpoint = formats::read_endpoint(
      discovery_url(keys["issuer"], login.issuer, "must be the provider's http(s) URL"), keys);
  if (const std::vector<std::string> scopes = keys["scope"].texts(); !scopes.empty())
    login.scope = fmt::format("{}", fmt::join(scopes, " "));
  if ((" " + login.scope + " ").find(" openid ") == std::string::npos)
    login.scope.insert(0, "openid ");
  return login;
}

void read_admin(const yaml::Value& value, Config& config) {
  const yaml::Mapping keys = value.mapping(
      {"listen", "tls", "operators", "trusted_proxies", "identity", "public_url", "login"});
  read_listening(keys, config.admin);
  if (const yaml::Value operators = keys["operators"]) {
    config.roles.operators =
        rules::read_membership(operators, operators.mapping({"claim", "contains", "subjects"}));
  }
  config.roles.trusted_proxies = keys["trusted_proxies"].each_as(net::Network::parse);
  if (keys["identity"])
    config.gateway.admin_identity = read_admin_identity(keys["identity"], config);
  yaml::assign(config.public_url, keys["public_url"].as(parse_public_url));
  config.login = read_login(keys["login"]);
  const net::Address& address = config.admin.address;
  if (address == config.main.address && (address.port() != 0 || !address.ip())) {
    keys["listen"].complain("is the address that callers use; give the admin port its own");
  }
}

}  // namespace holdfast::config
