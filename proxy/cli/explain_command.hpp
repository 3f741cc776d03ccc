#pragma once

#include "proxy/cli/command.hpp"
#include "proxy/tools/diagnosis/typed_request.hpp"

namespace holdfast::cli {

struct ExplainCommand {
  std::string config_file;
  std::string rules_file;
  std::string log_file;
  diagnosis::RequestOptions request{"", "", {}, "", ""};
  bool ask = false;
  bool authzen = false;
  bool envoy = false;
  bool json = false;
};

void describe_explain(CLI::App& app, Commands& commands, ExplainCommand& options);

}  // namespace holdfast::cli
