#pragma once

#include "proxy/cli/command.hpp"
#include "proxy/tools/clients/commands.hpp"

namespace holdfast::cli {

/// Describes `status`, `requests`, `findings` and `replay`. `options` must outlive `commands`.
void describe_clients(CLI::App& app, Commands& commands, clients::Options& options);

}  // namespace holdfast::cli
