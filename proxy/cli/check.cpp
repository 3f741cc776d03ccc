#include "proxy/cli/check.hpp"

#include <fmt/core.h>

#include "proxy/cli/setup.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/authoring/rules_file.hpp"
#include "rules/rules_yaml.hpp"

namespace holdfast::cli {
namespace {

struct Summary {
  std::string rules_version;
  std::int64_t operations = 0;
  std::int64_t routes = 0;
};

Summary summarize(const rules::Rules& rules) {
  return {rules.version, std::ssize(rules.operations) - std::ssize(rules::Rules().operations),
          std::ssize(rules.routes())};
}

Summary check_config(const CheckOptions& options, formats::Problems& problems) {
  config::Config config = config::read_config(options.config_file, problems);
  if (!options.rules_file.empty()) config.gateway.rules_file = {options.rules_file, {"--rules"}};
  const Setup setup(std::move(config), problems);
  return problems.empty() ? summarize(*setup.gateway.rule_set->get()->rules) : Summary();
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
  return out.end_object().str();
}

}  // namespace

int check(const CheckOptions& options) {
  formats::Problems problems;
  const Summary summary = options.config_file.empty()
                              ? summarize(authoring::load_rules(options.rules_file, problems))
                              : check_config(options, problems);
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
