#include <fmt/core.h>

#include "proxy/config/sections.hpp"

namespace holdfast::config {
namespace {

using formats::BadValue;

double parse_rate(const std::string& written) {
  constexpr double least = 0.001;
  constexpr double most = 100'000;
  const double rate = text::to_number<double>(written).value_or(0);
  if (rate >= least && rate <= most) return rate;
  throw BadValue(fmt::format("expected re-evaluations a second, from {} to {}, found '{}'", least,
                             most, written));
}

std::string parse_service(const std::string& written) {
  constexpr std::size_t longest = 128;
  if (written.size() <= longest && !text::has_control(written)) return written;
  throw BadValue(fmt::format("a name is one line of at most {} bytes", longest));
}

}  // namespace

void read_store(const yaml::Mapping& root, store::Settings& store) {
  const yaml::Mapping keys = root["store"].mapping(
      {"sqlite", "postgres_url_file", "encryption_key_file", "timeout", "lease", "retention"});
  if (keys["sqlite"] && keys["postgres_url_file"])
    root["store"].complain("keep only one of sqlite and postgres_url_file");
  yaml::assign(store.service, root["service"].as(parse_service));
  yaml::assign(store.sqlite, keys["sqlite"].file());
  store.postgres_url_file = keys["postgres_url_file"].file();
  store.encryption_key_file = keys["encryption_key_file"].file();
  yaml::assign(store.timeout, keys["timeout"].duration(Duration(10)));
  store.lease = std::max(store.lease, 2 * store.timeout);
  yaml::assign(store.lease, keys["lease"].duration(std::chrono::seconds(1)));
  yaml::assign(store.retention, keys["retention"].duration());

  const yaml::Mapping recovery = root["recovery"].mapping({"rate", "reviews_share_rate"});
  yaml::assign(store.recovery_rate, recovery["rate"].as(parse_rate));
  // Whoever has set a rate has said how much the PDP can take.
  store.reviews_share_rate =
      recovery["reviews_share_rate"].boolean().value_or(static_cast<bool>(recovery["rate"]));
}

std::optional<recovery::NotifySettings> read_notify(const yaml::Value& value) {
  if (!value) return std::nullopt;
  const yaml::Mapping keys = value.mapping({"url", "secret_file", "tls", "token_file"});
  formats::Endpoint endpoint = formats::read_endpoint(
      keys.require("url", "https://hooks.example/holdfast").as(formats::parse_url), keys);
  const auto secret_file = keys.require("secret_file", "webhook.secret").file();
  if (!secret_file) return std::nullopt;
  return recovery::NotifySettings{std::move(endpoint), *secret_file};
}

}  // namespace holdfast::config
