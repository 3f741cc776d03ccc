#include "proxy/cli/check.hpp"

#include <fmt/core.h>

#include "proxy/cli/fleet_command.hpp"
#include "proxy/cli/setup.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/authoring/rules_file.hpp"
#include "proxy/tools/diagnosis/online.hpp"
#include "rules/rules_yaml.hpp"

namespace holdfast::cli {
namespace {

using Verdict = diagnosis::Check::Verdict;

struct Summary {
  std::string rules_version;
  std::int64_t operations = 0;
  std::int64_t routes = 0;
  diagnosis::Checks online{};
};

Summary summarize(const rules::Rules& rules) {
  return {rules.version, std::ssize(rules.operations) - std::ssize(rules::Rules().operations),
          std::ssize(rules.routes())};
}

Summary check_config(const CheckOptions& options, formats::Problems& problems) {
  config::Config config = config::read_config(options.config_file, problems);
  if (!options.rules_file.empty()) config.gateway.rules_file = {options.rules_file, {"--rules"}};
  Setup setup(std::move(config), problems);
  if (!problems.empty()) return {};
  Summary summary = summarize(*setup.gateway.rule_set->get()->rules);
  if (options.online)
    summary.online =
        diagnosis::check_online(setup.gateway, setup.config.main.tls, options.token_file);
  for (const auto& [setting, verdict, detail] : summary.online) {
    const std::string message = fmt::format("{}: {}", setting, detail);
    if (verdict == Verdict::failed) problems.add({options.config_file}, message);
    if (verdict == Verdict::warning) problems.warn({options.config_file}, message);
  }
  return summary;
}

void write_problems(const std::vector<formats::Problem>& problems, json::Writer& out) {
  out.begin_array();
  for (const auto& [where, message] : problems) {
    out.begin_object().member("file", text::printable(where.file));
    out.key("line").number(where.line).key("column").number(where.column);
    out.member("message", text::printable(message)).end_object();
  }
  out.end_array();
}

std::string as_json(const Summary& summary, const formats::Problems& problems) {
  json::Writer out;
  out.begin_object().key("ok").boolean(problems.empty());
  if (problems.empty()) {
    out.member("rules_version", summary.rules_version);
    out.key("operations").number(summary.operations);
    out.key("routes").number(summary.routes);
  }
  write_problems(problems.sorted(), out.key("errors"));
  if (const auto warnings = problems.warnings(); !warnings.empty())
    write_problems(warnings, out.key("warnings"));
  if (summary.online.empty()) return out.end_object().str();
  out.key("online").begin_array();
  for (const auto& [setting, verdict, detail] : summary.online) {
    out.begin_object().member("setting", setting).member("detail", text::printable(detail));
    out.member("verdict", diagnosis::Check::verdict_names.at(static_cast<std::size_t>(verdict)))
        .end_object();
  }
  return out.end_array().end_object().str();
}

int check_fleet(const CheckOptions& options) {
  formats::Problems problems;
  const FleetSetup setup({options.fleet_file, {"--fleet"}}, problems);
  const std::int64_t services = std::ssize(setup.config.fleet.services);
  if (options.json) {
    json::Writer out;
    out.begin_object().key("ok").boolean(problems.empty()).key("services").number(services);
    write_problems(problems.sorted(), out.key("errors"));
    fmt::print("{}\n", out.end_object().view());
  } else {
    terminal::print(problems);
    if (problems.empty()) fmt::print("ok: {}\n", text::counted(services, "service"));
  }
  return problems.empty() ? 0 : 1;
}

}  // namespace

int check(const CheckOptions& options) {
  if (!options.fleet_file.empty()) return check_fleet(options);
  formats::Problems problems;
  const Summary summary = options.config_file.empty()
                              ? summarize(authoring::load_rules(options.rules_file, problems))
                              : check_config(options, problems);
  for (const auto& [setting, verdict, detail] : summary.online) {
    if (verdict == Verdict::ok && !options.json) terminal::print_line({setting, ": ", detail});
  }
  if (options.json) {
    fmt::print("{}\n", as_json(summary, problems));
  } else if (problems.empty()) {
    terminal::print_warnings(problems);
    fmt::print("ok: {}, {}, rules version {}\n", text::counted(summary.operations, "operation"),
               text::counted(summary.routes, "route"), summary.rules_version);
  } else {
    terminal::print(problems);
  }
  return problems.empty() ? 0 : 1;
}

}  // namespace holdfast::cli
