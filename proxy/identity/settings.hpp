#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/endpoint.hpp"
#include "formats/units.hpp"

namespace holdfast::identity {

struct KeyServerSettings {
  /// The key set's URL or, with `discovery`, that of the issuer's OpenID configuration.
  formats::Endpoint endpoint;
  bool discovery = false;
  Duration timeout = std::chrono::seconds(2);
  Duration refresh = std::chrono::minutes(5);
  /// How long the last good keys serve while the server gives no new ones.
  Duration max_key_age = std::chrono::hours(1);
};

/// Exactly one of `key_server`, `key_file` and `secret_file` is set.
struct IssuerSettings {
  std::string issuer;
  std::vector<std::string> audiences;
  std::vector<std::string> tenant_claim;
  Duration leeway = std::chrono::seconds(30);
  std::optional<KeyServerSettings> key_server;
  std::optional<formats::FileRef> key_file;
  std::optional<formats::FileRef> secret_file;
};

struct TrustedHeaders {
  std::string subject;
  std::string groups;
};

struct Settings {
  std::vector<IssuerSettings> jwt;
  std::optional<formats::FileRef> api_keys_file;
  std::optional<TrustedHeaders> trusted_header;
  bool client_certificate = false;
};

struct AssertionSettings {
  formats::FileRef key_file;
  std::string issuer;
  std::string audience;
  std::string header = "Holdfast-Assertion";
};

}  // namespace holdfast::identity
