#include "proxy/admin/operators.hpp"

#include "formats/media_type.hpp"
#include "proxy/gateway/status_resource.hpp"

namespace holdfast::admin {
namespace {

constexpr std::size_t largest_body = 4 * kibibyte;

http::Response problem(int status, std::string_view detail, std::string_view cause = {}) {
  json::Writer out;
  out.begin_object().member("title", http::reason_phrase(status)).key("status").number(status);
  out.member("detail", detail).member_if_any("cause", cause).end_object();
  http::Response response{status,
                          "Cache-Control: no-store\r\nContent-Type: application/problem+json\r\n",
                          out.str() + '\n'};
  if (status == 401)
    http::append_field(response.headers, "WWW-Authenticate", R"(Bearer realm="holdfast")");
  if (status == 503) http::append_field(response.headers, "Retry-After", "1");
  return response;
}

http::Response problem(const rules::CannotDetermine& failure) {
  return problem(503, failure.detail, failure.cause);
}

/// The id in `/v1/requests/{id}/resolve`, or nothing for any other path.
std::string_view id_to_resolve(std::string_view path) {
  constexpr std::string_view prefix = "/v1/requests/";
  if (!path.starts_with(prefix)) return {};
  path.remove_prefix(prefix.size());
  const std::string_view id = text::take_until(path, '/');
  return path == "resolve" && text::is_word(id, "-") ? id : "";
}

std::string evidence_of(const store::Resolution& resolution, std::string_view reason,
                        const rules::Subject& who) {
  json::Writer out;
  out.begin_object().member("event", "admin_action").member("action", "resolve");
  out.member("request_id", resolution.id).member("subject", who.id).member("issuer", who.issuer);
  out.key("delivered").boolean(resolution.delivered).member("reason", reason);
  return out.end_object().str();
}

}  // namespace

Operators::Operators(Settings settings, const gateway::Shared& shared, store::Store& store)
    : settings_(std::move(settings)), store_(store) {
  if (shared.identity) authenticator_.emplace(*shared.identity);
}

io::Task<http::Response> Operators::serve(http::Exchange& exchange) {
  const identity::Identified caller = co_await identify(exchange);
  if (const auto* refusal = std::get_if<rules::Rejection>(&caller))
    co_return problem(refusal->status, refusal->detail);
  if (const auto* failure = std::get_if<rules::CannotDetermine>(&caller))
    co_return problem(*failure);
  const rules::Subject& who = *std::get<identity::SubjectPtr>(caller);
  if (!settings_.operators || !settings_.operators->includes(who)) {
    co_return problem(403, "This needs the role that admin.operators describes.");
  }
  const std::string id(id_to_resolve(exchange.head().target));
  if (id.empty() || exchange.head().method != "POST") {
    co_return problem(404, "The only route here is POST /v1/requests/{id}/resolve.");
  }
  co_return co_await resolve(exchange, id, who);
}

io::Task<identity::Identified> Operators::identify(http::Exchange& exchange) {
  if (!authenticator_) co_return identity::unauthenticated("No identity is configured.");
  const bool trusted = io::any_contains(settings_.trusted_proxies, exchange.peer().ip);
  co_return co_await authenticator_->identify(exchange.head(), exchange.peer(), trusted,
                                              exchange.waiter());
}

io::Task<http::Response> Operators::resolve(http::Exchange& exchange, std::string id,
                                            const rules::Subject& who) {
  // No page on another origin can send this type without a preflight, which is never granted.
  if (!formats::MediaType(exchange.head()["content-type"]).is_json()) {
    co_return problem(415, "The body must be application/json.");
  }
  io::Allowance::Share memory(body_memory_);
  const auto unread = co_await exchange.read_body(largest_body, memory);
  if (unread) co_return problem(unread->status, "The body must arrive whole, and be 4KiB at most.");
  const auto parsed = json::parse(exchange.body());
  const auto* body = std::get_if<json::Value>(&parsed);
  const std::optional<bool> delivered =
      body != nullptr ? (*body)["delivered"].boolean() : std::nullopt;
  const std::string_view reason =
      delivered ? text::trimmed((*body)["reason"].string().value_or("")) : "";
  if (!delivered || reason.empty()) {
    co_return problem(422, R"(Send {"delivered": true or false, "reason": "how you know"}.)");
  }

  store::Resolution resolution{std::move(id), *delivered, "operator.resolved", ""};
  resolution.evidence = evidence_of(resolution, reason, who);
  store::Stored<store::Changed> stored;
  if (store_.in_use()) stored = co_await store_.resolve(resolution, exchange.waiter());
  if (const auto* failure = std::get_if<rules::CannotDetermine>(&stored))
    co_return problem(*failure);
  const store::Changed& changed = std::get<store::Changed>(stored);
  if (!changed.record) co_return problem(404, "There is no such request.");
  if (!changed.by_this_call) {
    co_return problem(409, "Only an indeterminate request can be resolved, and this one is " +
                               std::string(name(changed.record->state)) + ".");
  }
  const http::Response done{200, "Cache-Control: no-store\r\nContent-Type: application/json\r\n",
                            gateway::status_json(*changed.record)};
  co_return done;
}

}  // namespace holdfast::admin
