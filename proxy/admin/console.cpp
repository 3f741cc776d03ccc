#include "proxy/admin/console.hpp"

#include "proxy/admin/embedded.hpp"
#include "proxy/admin/responses.hpp"

namespace holdfast::admin {
namespace {

constexpr std::string_view security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

std::string_view asset_type(std::string_view name) {
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "";
}

}  // namespace

std::optional<http::Response> console_file(std::string_view path, std::string_view page) {
  constexpr std::string_view folder = "/console/";
  if (path != "/" && !path.starts_with(folder)) return std::nullopt;
  const std::string_view name = path == "/" ? page : path.substr(folder.size());
  const std::string_view type = path == "/" ? "text/html; charset=utf-8" : asset_type(name);
  const auto file = std::ranges::find(embedded::console, name, &embedded::File::name);
  if (type.empty() || file == embedded::console.end()) return std::nullopt;
  http::Response response = typed(200, type, std::string(file->content));
  response.headers.add({{"Referrer-Policy", "same-origin"},
                        {"Cross-Origin-Opener-Policy", "same-origin"},
                        {"Content-Security-Policy", security_policy}});
  return response;
}

}  // namespace holdfast::admin
