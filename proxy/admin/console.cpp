#include "proxy/admin/console.hpp"

#include <fmt/format.h>

#include "proxy/admin/embedded.hpp"
#include "proxy/support/base64.hpp"
#include "proxy/support/digest.hpp"

namespace holdfast::admin {
namespace {

/// Fills the page's empty element, and returns the source expression that allows its content.
std::string fill(std::string& page, std::string_view element, std::string_view content) {
  const std::size_t start = page.find(fmt::format("<{0}></{0}>", element));
  page.insert(start + element.size() + 2, content);
  return fmt::format("'sha256-{}'", support::to_base64(support::raw_sha256(content)));
}

}  // namespace

http::Response console_page() {
  std::string page(embedded::page);
  const std::string style = fill(page, "style", embedded::style);
  const std::string script = fill(page, "script", embedded::script);
  const std::string policy = fmt::format(
      "default-src 'none'; script-src {}; style-src {}; connect-src 'self'; img-src data:; "
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'",
      script, style);
  return {200,
          {{"Content-Type", "text/html; charset=utf-8"},
           {"Cache-Control", "no-store"},
           {"X-Content-Type-Options", "nosniff"},
           {"Referrer-Policy", "same-origin"},
           {"Cross-Origin-Opener-Policy", "same-origin"},
           {"Content-Security-Policy", policy}},
          std::move(page)};
}

}  // namespace holdfast::admin
