#pragma once

#include <optional>

#include "proxy/http/downstream.hpp"

namespace holdfast::admin {

/// `page` for the path `/`, under a policy that lets it load and run only the files that this gives
/// for `/console/NAME`. Nothing for any other path.
std::optional<http::Response> console_file(std::string_view path, std::string_view page);

}  // namespace holdfast::admin
