#include "proxy/pdp/probe.hpp"

#include "proxy/http/client.hpp"
#include "proxy/http1/pool.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::pdp {
namespace {

using rules::Health;

/// OPA fails `/health?bundles` until it has loaded every bundle that it is configured with.
std::optional<formats::Url> probe_url(const Settings& settings) {
  if (!settings.health.is_on) return std::nullopt;
  return settings.health.url ? settings.health.url : settings.opa_url("/health?bundles");
}

}  // namespace

Probe::Probe(const Settings& settings, const http::Origin& pdp, Availability& availability,
             support::Reloader& reloader, formats::Problems& problems)
    : settings_(settings), availability_(availability) {
  const std::optional<formats::Url> url = probe_url(settings);
  if (!url) {
    latest_ = Health::cannot_tell;
    return;
  }
  http::Origin& origin = origin_.emplace(pdp);
  origin.url = *url;
  shares_address_ = url->origin() == pdp.url.origin();
  if (settings.endpoint.tls.server_name.empty()) origin.tls_name = url->host;
  if (!url->tls) origin.tls = nullptr;
  if (url->tls && !origin.tls)
    origin.tls = http::load_tls(settings.endpoint.tls, reloader, problems);
}

net::Task<Health> Probe::check(net::Waiter& waiter) {
  if (!origin_) co_return Health::cannot_tell;
  std::unique_lock lock(mutex_);
  const bool is_first = !round_;
  if (is_first) round_ = std::make_shared<Round>();
  const std::shared_ptr<Round> round = round_;
  round->waiting.push_back(waiter.waker());
  lock.unlock();
  if (is_first) net::spawn_essential("the probe", run(round));
  for (bool in_time = true; in_time;) {
    in_time = co_await waiter.until(Instant::max());
    const std::scoped_lock again(mutex_);
    if (const std::optional<Health> health = round->health) co_return *health;
  }
  co_return Health::not_asked;
}

net::Task<> Probe::run(std::shared_ptr<Round> round) {
  const Health health = co_await send();
  if (health == Health::well) availability_.note_probe_passed();
  if (health != Health::not_asked && latest_.exchange(health) == Health::failing &&
      health == Health::well) {
    log::info("the PDP passes its probe again");
  }
  const std::scoped_lock lock(mutex_);
  round->health = health;
  round_ = nullptr;
  for (const net::Waker& waker : round->waiting) waker.wake();
}

// On a new connection, since a pooled one would not show that none can be made.
net::Task<Health> Probe::send() {
  if (!origin_) co_return Health::cannot_tell;
  net::Waiter waiter;
  http::Client client(http1::make_pool(*origin_));
  const std::string target = origin_->url.target;
  const http::Call call{"GET", target};
  const Instant sent = support::now();
  const Instant deadline = sent + settings_.health.timeout.value_or(settings_.attempt_timeout);
  const http::Fetched fetched = co_await client.fetch(call, waiter, deadline);
  if (const auto* failure = std::get_if<http::Failure>(&fetched)) {
    using Kind = http::Failure::Kind;
    // Callers can use up this process's descriptors, and a shutdown is not the PDP's doing.
    if (failure->kind == Kind::exhausted || net::Loop::current().finishing())
      co_return Health::not_asked;
    const bool timed_out = failure->kind == Kind::timeout;
    // A PDP that went on deciding is busy, and callers can make it so.
    if (timed_out && availability_.last_decision() > sent + ((deadline - sent) / 2))
      co_return Health::well;
    co_return fail(timed_out ? rules::cause::timeout : rules::cause::unreachable, failure->detail);
  }
  const auto& [head, body] = std::get<http::Reply>(fetched);
  const Health health = rules::health_from(head.status);
  found_bundle_missing_ =
      head.status == 500 && body.find("bundles are not activated") != std::string::npos;
  std::string detail = fmt::format("{} answered {}", target, head.status);
  if (health == Health::cannot_tell) warn_once(detail);
  if (health != Health::failing) co_return health;
  const rules::CannotDetermine failure = rules::status_failure(head.status, body);
  if (!failure.detail.empty()) text::append(detail, ": ", failure.detail);
  const bool lacks_bundle =
      head.status == 500 && is_opa(settings_.protocol) && failure.detail.empty();
  co_return fail(lacks_bundle ? rules::cause::not_ready : failure.cause, detail);
}

Health Probe::fail(std::string_view cause, std::string_view detail) {
  if (latest_ != Health::failing) log::warning("the PDP fails its probe: {}", detail);
  const std::scoped_lock lock(mutex_);
  cause_ = cause;
  return Health::failing;
}

net::Task<> Probe::watch() {
  if (settings_.breaker.minimum_callers == 1) {
    log::warning(
        "pdp.breaker.minimum_callers is 1, so a caller whose own questions fail can provoke an "
        "outage");
  }
  if (!origin_) {
    warn_once(settings_.health.is_on ? "pdp.health has no url" : "pdp.health is off");
    co_return;
  }
  net::Waiter waiter;
  for (Instant last_probe; !net::Loop::current().finishing();) {
    // Sooner after a failure: to confirm it, to keep the incident from closing, and to see its end.
    const Duration interval =
        latest_ == Health::failing && !availability_.is_up()
            ? std::min<Duration>(settings_.health.interval, std::chrono::milliseconds(500))
            : settings_.health.interval;
    const Instant due = std::max(last_probe, availability_.last_decision()) + interval;
    if (support::now() < due) {
      co_await waiter.pause_until(due);
      continue;
    }
    const Health health = co_await check(waiter);
    last_probe = support::now();
    if (health != Health::failing) continue;
    const std::scoped_lock lock(mutex_);
    availability_.note_outage(cause_, Availability::Extent::seen_by_probe, false);
  }
}

void Probe::warn_once(std::string_view reason) {
  if (has_warned_.exchange(true)) return;
  log::warning(
      "{}, so a PDP that takes connections and does not answer counts as an outage only once "
      "several callers fail",
      reason);
}

}  // namespace holdfast::pdp
