#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/yaml.hpp"
#include "proxy/config/config.hpp"

/// Readers for the larger sections of `holdfast.yaml`.
namespace holdfast::config {

inline constexpr std::size_t a_million = 1'000'000;

void read_upstream(const yaml::Value& value, decision::UpstreamSettings& upstream);
void read_pdp(const yaml::Value& value, pdp::Settings& pdp);

/// Reads `service`, `store` and `recovery`.
void read_store(const yaml::Mapping& root, store::Settings& store);
std::optional<recovery::NotifySettings> read_notify(const yaml::Value& value);
std::optional<snapshot::Settings> read_snapshot(const yaml::Value& value, const pdp::Settings& pdp);

/// `config` must already hold the listener and the trusted proxies.
identity::Settings read_identity(const yaml::Value& value, const Config& config);
identity::Settings read_admin_identity(const yaml::Value& value, const Config& config);

/// These throw BadValue.
formats::Url parse_upstream_url(const std::string& written);
formats::Url parse_pdp_url(const std::string& written);
std::string parse_header_name(const std::string& written);

}  // namespace holdfast::config
