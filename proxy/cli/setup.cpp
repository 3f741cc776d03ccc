#include "proxy/cli/setup.hpp"

#include <fmt/core.h>

namespace holdfast::cli {

Setup::Setup(config::Config read, formats::Problems& problems)
    : config(std::move(read)), gateway(config.gateway, reloader, problems) {
  if (config.notify) webhook.emplace(*config.notify, reloader, problems);
  if (config.main.tls) main_tls = http::load_tls(*config.main.tls, reloader, problems);
  if (config.admin.tls) admin_tls = http::load_tls(*config.admin.tls, reloader, problems);
}

void print(const formats::Problems& problems) {
  for (const formats::Problem& problem : problems.sorted()) {
    fmt::print(stderr, "{}\n", problem.to_string());
  }
}

}  // namespace holdfast::cli
