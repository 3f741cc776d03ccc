#include "proxy/store/postgres_url.hpp"

#include <fmt/ranges.h>
#include <openssl/x509.h>

#include <algorithm>
#include <cstdlib>

#include "formats/text.hpp"
#include "proxy/support/files.hpp"

namespace holdfast::store {
namespace {

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value != nullptr ? value : "";
}

/// An empty item stands for libpq's default, so it is kept.
std::vector<std::string> items_of(const std::string& list) {
  const std::string ended = list + ',';
  std::vector<std::string> items;
  for (std::string_view rest = ended; !rest.empty();)
    items.emplace_back(text::take_until(rest, ','));
  return items;
}

/// libpq 15 has no `sslrootcert=system`, and looks only in the user's home.
std::string default_authorities() {
  std::error_code ignored;
  if (!environment("PGSSLROOTCERT").empty() ||
      std::filesystem::exists(environment("HOME") + "/.postgresql/root.crt", ignored))
    return "";
  const std::string chosen = environment(X509_get_default_cert_file_env());
  return chosen.empty() ? X509_get_default_cert_file() : chosen;
}

}  // namespace

PostgresUrl::PostgresUrl(const formats::FileRef& file) {
  const support::Owned<PQconninfoOption, PQconninfoFree> parsed(
      PQconninfoParse(support::read_secret(file).c_str(), nullptr));
  if (!parsed)
    throw support::BadFile(file, "must hold a URL like postgresql://user:password@host/database");
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) options_.emplace(option->keyword, option->val);
  }
  options_["client_encoding"] = "UTF8";
  options_.emplace("application_name", "holdfast");
  // Any public authority would pass `verify-ca`, which checks no name.
  if (options_["sslmode"] == "verify-full") options_.emplace("sslrootcert", default_authorities());
  // A standby can lack a request that has just been stored, so not even reads may use one.
  const bool has_several = (options_["host"] + options_["hostaddr"]).find(',') != std::string::npos;
  options_.emplace("target_session_attrs", has_several ? "read-write" : "primary");
  // It is for each host, and libpq takes no less.
  if (has_several) options_.emplace("connect_timeout", "2");
}

PostgresConnection PostgresUrl::connect(Duration timeout) const {
  Options options = options_;
  options.emplace("connect_timeout",
                  std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout).count()));
  const std::size_t first = first_host_;
  for (const char* name : {"host", "hostaddr", "port"}) {
    std::vector<std::string> items = items_of(options[name]);
    if (first < items.size())
      std::ranges::rotate(items, items.begin() + static_cast<std::ptrdiff_t>(first));
    options[name] = fmt::to_string(fmt::join(items, ","));
  }
  // libpq ignores an empty value.
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  PostgresConnection connection(PQconnectdbParams(keys.data(), values.data(), 0));
  if (PQstatus(connection.get()) == CONNECTION_OK) remember_host(connection.get());
  return connection;
}

void PostgresUrl::remember_host(const PGconn* connection) const {
  const std::vector<std::string> hosts =
      items_of(options_.at(options_.at("host").empty() ? "hostaddr" : "host"));
  const std::vector<std::string> ports =
      items_of(options_.contains("port") ? options_.at("port") : "");
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const bool has_own_port = ports.size() == hosts.size() && !ports[host].empty();
    if (hosts[host] == PQhost(connection) && (!has_own_port || ports[host] == PQport(connection)))
      first_host_ = host;
  }
}

}  // namespace holdfast::store
