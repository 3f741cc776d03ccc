#include "proxy/cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "proxy/cli/check.hpp"
#include "proxy/cli/run.hpp"
#include "proxy/io/files.hpp"

namespace holdfast::cli {
namespace {

constexpr int failed = 1;
constexpr int wrong_usage = 2;

struct RunOptions {
  std::string config_file;
  config::Flags flags;
};

CLI::App* describe_run(CLI::App& app, RunOptions& options) {
  CLI::App* command = app.add_subcommand("run", "Start the proxy");
  CLI::Option* file =
      command->add_option("--config", options.config_file, "The configuration")->type_name("FILE");
  const auto flag = [&](const char* name, std::string& value, const char* type, const char* help) {
    command->add_option(name, value, help)->type_name(type)->excludes(file);
  };
  config::Flags& flags = options.flags;
  flag("--listen", flags.listen, "ADDR", "Where callers connect (127.0.0.1:8080)");
  flag("--upstream", flags.upstream, "URL", "The service to protect");
  flag("--pdp", flags.pdp, "URL", "The full URL of OPA's decision");
  flag("--rules", flags.rules, "FILE", "The operations and their outage rules");
  flag("--admin-listen", flags.admin_listen, "ADDR", "Probes and metrics (127.0.0.1:9090)");
  command->footer(
      "Examples:\n"
      "  holdfast run --config holdfast.yaml\n"
      "  holdfast run --listen 127.0.0.1:8080 --upstream http://127.0.0.1:8081 \\\n"
      "               --pdp http://127.0.0.1:8181/v1/data/authz/decision");
  command->callback([&] {
    if (options.config_file.empty() && (flags.upstream.empty() || flags.pdp.empty())) {
      throw CLI::ValidationError("run needs --config, or both --upstream and --pdp");
    }
  });
  return command;
}

void describe_check(CLI::App& app, CheckOptions& options) {
  CLI::App* command = app.add_subcommand("check", "Validate files offline, and report every error");
  command->add_option("--config", options.config_file, "A configuration, with all that it names")
      ->type_name("FILE");
  command->add_option("--rules", options.rules_file, "A rules file")->type_name("FILE");
  command->add_flag("--json", options.json, "Print the result as JSON");
  command->footer(
      "Examples:\n  holdfast check --config holdfast.yaml\n  holdfast check --rules rules.yaml "
      "--json");
  command->callback([&] {
    if (options.config_file.empty() && options.rules_file.empty()) {
      throw CLI::ValidationError("check needs --config or --rules");
    }
  });
}

int start(const RunOptions& options) {
  formats::Problems problems;
  Setup setup(options.config_file.empty() ? config::config_from_flags(options.flags, problems)
                                          : config::read_config(options.config_file, problems),
              problems);
  try {
    if (problems.empty()) run(setup);
  } catch (const io::BadFile& bad) {
    problems.add(bad.named_at(), bad.what());
  }
  print(problems);
  return problems.empty() ? 0 : failed;
}

}  // namespace

int execute(int argument_count, const char* const* arguments) {
  try {
    CLI::App app("An authorization proxy that tells 'no' from 'no answer'.", "holdfast");
    app.set_version_flag("--version", "holdfast " HOLDFAST_VERSION);
    app.require_subcommand(0, 1);
    RunOptions run_options;
    CheckOptions check_options;
    const CLI::App* run_command = describe_run(app, run_options);
    describe_check(app, check_options);
    try {
      app.parse(argument_count, arguments);
    } catch (const CLI::Success& asked_for_help) {
      return app.exit(asked_for_help);
    }
    if (app.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app.help());
      return wrong_usage;
    }
    return run_command->parsed() ? start(run_options) : check(check_options);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "holdfast: {}\nTry 'holdfast --help'.\n", text::printable(error.what()));
    return wrong_usage;
  } catch (const std::exception& error) {
    fmt::print(stderr, "holdfast: {}\n", text::printable(error.what()));
    return failed;
  }
}

}  // namespace holdfast::cli
