#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <string>

namespace holdfast::cli {

/// The commands that have been described, and what each does.
class Commands {
 public:
  /// `action` returns the exit code. Each line of `examples` is shown in the help.
  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& summary,
                const std::string& examples, std::function<int()> action) {
    CLI::App* command = parent.add_subcommand(name, summary)->footer("Examples:\n" + examples);
    actions_[command] = std::move(action);
    return *command;
  }

  /// Null if the command line stops short of a command.
  [[nodiscard]] const std::function<int()>* chosen() const {
    for (const auto& [command, action] : actions_) {
      if (command->parsed()) return &action;
    }
    return nullptr;
  }

 private:
  std::map<const CLI::App*, std::function<int()>> actions_;
};

inline CLI::Option* add_file(CLI::App& command, const std::string& name, std::string& file,
                             const std::string& help) {
  return command.add_option(name, file, help)->type_name("FILE");
}

inline void add_json(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the result as JSON");
}

}  // namespace holdfast::cli
