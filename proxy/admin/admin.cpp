#include "proxy/admin/admin.hpp"

#include "proxy/admin/console.hpp"
#include "proxy/admin/embedded.hpp"
#include "proxy/admin/scrape.hpp"

namespace holdfast::admin {
namespace {

http::Response typed(int status, std::string_view type, std::string body) {
  http::Response response{status, "Cache-Control: no-store\r\n", std::move(body)};
  http::append_field(response.headers, "Content-Type", type);
  return response;
}

http::Response plain(int status, std::string_view line) {
  return typed(status, "text/plain; charset=utf-8", std::string(line) + '\n');
}

}  // namespace

net::Task<> Admin::serve(http::Downstream& exchange) {
  http::Response response;
  if (!exchange.problem() && exchange.head().target.starts_with("/v1/")) {
    response = co_await api_.serve(exchange);
  } else {
    response = response_to(exchange);
  }
  co_await exchange.respond(std::move(response));
}

http::Response Admin::response_to(const http::Downstream& exchange) const {
  if (const auto& problem = exchange.problem()) return plain(problem->status, problem->detail);
  const http::Head& head = exchange.head();
  if (head.method != "GET" && head.method != "HEAD") {
    http::Response response = plain(405, "Only GET and HEAD are served here.");
    http::append_field(response.headers, "Allow", "GET, HEAD");
    return response;
  }
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  if (path == "/") return console_page();
  if (path == "/openapi.json")
    return typed(200, "application/json", std::string(embedded::openapi));
  if (path == "/healthz") return plain(200, "ok");
  if (path == "/readyz" && observed_.snapshot_sync && !observed_.snapshot_sync->has_restored())
    return plain(503, "loading the stored snapshot");
  if (path == "/readyz") return shutting_down_ ? plain(503, "shutting down") : plain(200, "ok");
  if (path == "/metrics") {
    return typed(200, "text/plain; version=0.0.4; charset=utf-8", scrape(observed_));
  }
  if (path == "/.well-known/jwks.json") {
    const auto& asserter = observed_.gateway.asserter;
    return typed(200, "application/json", asserter ? asserter->jwks() : R"({"keys":[]})");
  }
  return plain(404, "The console is at /, and /openapi.json lists every route.");
}

}  // namespace holdfast::admin
