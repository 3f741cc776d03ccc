#include "proxy/admin/admin.hpp"

#include "proxy/admin/console.hpp"
#include "proxy/admin/embedded.hpp"
#include "proxy/admin/scrape.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::admin {
namespace {

http::Response typed(int status, std::string_view type, std::string body) {
  return {status, {{"Cache-Control", "no-store"}, {"Content-Type", type}}, std::move(body)};
}

http::Response plain(int status, std::string_view line) {
  return typed(status, "text/plain; charset=utf-8", std::string(line) + '\n');
}

}  // namespace

net::Task<> Admin::serve(http::Downstream& caller) {
  http::Response response;
  try {
    response = co_await route(caller);
  } catch (const std::exception& error) {
    log::error("internal error on the admin port: {}", error.what());
    response = plain(503, "Holdfast failed while it handled this call. Look before you try again.");
  }
  // A caller that does not read holds the page.
  if (!caller.problem() && !caller.memory().take(response.body.size()))
    response = plain(503, "Too many pages are waiting for their callers to read them.");
  net::Task<> responding = caller.respond(std::move(response));
  co_await std::move(responding);
}

net::Task<http::Response> Admin::route(http::Downstream& caller) {
  if (!caller.problem()) caller.charge_to(net::host_id(caller.peer().ip));
  if (const auto& problem = caller.problem()) co_return plain(problem->status, problem->detail);
  const http::RequestHead& head = caller.head();
  if (head.target.starts_with("/v1/")) co_return co_await api_.serve(caller);
  if (head.method != "GET" && head.method != "HEAD") {
    http::Response response = plain(405, "Only GET and HEAD are served here.");
    response.headers.add("Allow", "GET, HEAD");
    co_return response;
  }
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  if (path != "/metrics") co_return page_at(path);

  // With many operations this takes long enough to delay a probe or a lease.
  const RecoveryFigures recovery(observed_.recovery);
  std::string page;
  const std::function<void()> render = [&] { page = scrape(observed_, recovery); };
  co_await net::run_on(renderer_, render);
  co_return typed(200, "text/plain; version=0.0.4; charset=utf-8", std::move(page));
}

http::Response Admin::page_at(std::string_view path) const {
  if (path == "/") return console_page();
  if (path == "/openapi.json")
    return typed(200, "application/json", std::string(embedded::openapi));
  if (path == "/healthz") return plain(200, "ok");
  if (path == "/readyz" && observed_.snapshot_sync && !observed_.snapshot_sync->has_restored())
    return plain(503, "loading the stored snapshot");
  if (path == "/readyz") return shutting_down_ ? plain(503, "shutting down") : plain(200, "ok");
  if (path == "/.well-known/jwks.json") {
    const auto& asserter = observed_.gateway.asserter;
    return typed(200, "application/json", asserter ? asserter->jwks() : R"({"keys":[]})");
  }
  return plain(404, "The console is at /, and /openapi.json lists every route.");
}

}  // namespace holdfast::admin
