#include "proxy/identity/key_server.hpp"

#include "proxy/http1/pool.hpp"

#include "proxy/support/log.hpp"

namespace holdfast::identity {

using namespace std::chrono_literals;

KeyServer::KeyServer(std::string issuer, KeyServerSettings settings, support::Reloader& reloader,
                     formats::Problems& problems)
    : issuer_(std::move(issuer)),
      settings_(std::move(settings)),
      origin_(http::load_origin(settings_.endpoint, reloader, problems)) {
  // An issuer on plain HTTP may still publish its keys over TLS.
  if (settings_.discovery && !origin_.tls) {
    origin_.tls = http::load_tls(settings_.endpoint.tls, reloader, problems);
  }
}

net::Task<> KeyServer::keep_fresh() {
  constexpr Duration first_retry = 500ms;
  constexpr Duration longest_retry = 10s;
  net::Waiter waiter;
  {
    const std::scoped_lock lock(mutex_);
    fetcher_ = waiter.waker();
  }
  Duration retry = first_retry;
  while (!net::Loop::current().finishing()) {
    fetching_ = true;
    const Instant asked = support::now();
    Document key_set = co_await fetch_key_set(waiter);
    if (net::Loop::current().finishing()) break;
    const std::optional<Fault> fault = adopt(std::move(key_set), asked);
    finish_round(fault);

    const Instant next =
        support::now() + (fault ? std::min(retry, settings_.refresh) : settings_.refresh);
    retry = fault ? std::min(2 * retry, longest_retry) : first_retry;
    for (bool in_time = true; in_time && !fetching_;) in_time = co_await waiter.until(next);
  }
}

net::Task<std::optional<std::string>> KeyServer::try_once(net::Waiter& waiter) {
  const Instant asked = support::now();
  Document key_set = co_await fetch_key_set(waiter);
  if (std::optional<Fault> fault = adopt(std::move(key_set), asked))
    co_return std::move(fault->detail);
  if (keys_->get()->empty()) co_return "it has no RSA, EC or Ed25519 signing key";
  co_return std::nullopt;
}

net::Task<bool> KeyServer::refetch(net::Waiter& waiter) {
  std::uint64_t round = 0;
  {
    const std::scoped_lock lock(mutex_);
    if (!fetching_) {
      if (support::now() < next_demand_) co_return !last_round_failed_;
      next_demand_ = support::now() + least_demand_interval;
      fetching_ = true;
      fetcher_.wake();
    }
    round = rounds_;
    waiting_.push_back(waiter.waker());
  }
  const Instant deadline = support::now() + settings_.timeout * (settings_.discovery ? 2 : 1);
  for (bool in_time = true; in_time && rounds_ == round;) in_time = co_await waiter.until(deadline);
  co_return rounds_ != round && !last_round_failed_;
}

net::Task<KeyServer::Document> KeyServer::get(http::Origin origin, net::Waiter& waiter) const {
  const std::string target = origin.url.target;
  if (!origin.url.tls) origin.tls = nullptr;
  http::Client client(http1::make_pool(std::move(origin)));
  http::Call call{"GET", target};
  // A Kubernetes API server refuses a request for keys that lacks the second.
  call.accept = "application/json, application/jwk-set+json";
  const Instant deadline = support::now() + settings_.timeout;
  http::Fetched fetched = co_await client.fetch(call, waiter, deadline);
  Fault fault;
  if (auto* reply = std::get_if<http::Reply>(&fetched)) {
    if (reply->head.status == 200) co_return std::move(reply->body);
    fault.detail = fmt::format("{} answered {}", target, reply->head.status);
  } else {
    fault.detail = std::get<http::Failure>(fetched).detail;
  }
  co_return fault;
}

net::Task<KeyServer::Document> KeyServer::fetch_key_set(net::Waiter& waiter) const {
  Document first = co_await get(origin_, waiter);
  if (!settings_.discovery || std::holds_alternative<Fault>(first)) co_return first;
  std::variant<http::Origin, Fault> place = discovered(std::get<std::string>(first));
  if (auto* fault = std::get_if<Fault>(&place)) co_return std::move(*fault);
  const http::Origin& origin = std::get<http::Origin>(place);
  co_return co_await get(origin, waiter);
}

std::variant<http::Origin, KeyServer::Fault> KeyServer::discovered(
    std::string_view configuration) const {
  const auto parsed = json::parse(configuration);
  const auto* document = std::get_if<json::Value>(&parsed);
  if (document == nullptr) return Fault{"its OpenID configuration is not valid JSON"};
  if ((*document)["issuer"].string() != issuer_) {
    return Fault{
        fmt::format("its OpenID configuration is for '{:.200}'", (*document)["issuer"].text)};
  }
  http::Origin origin = origin_;
  try {
    origin.url = formats::parse_url((*document)["jwks_uri"].text);
  } catch (const formats::BadValue& bad) {
    return Fault{fmt::format("its jwks_uri is unusable: {}", bad.what())};
  }
  if (!origin.url.socket_path.empty() || (origin_.url.tls && !origin.url.tls)) {
    return Fault{"its jwks_uri is not https"};
  }
  if (origin.url.origin() != origin_.url.origin()) {
    origin.token = nullptr;
    origin.tls_name = origin.url.host;
  }
  return origin;
}

std::optional<KeyServer::Fault> KeyServer::adopt(Document key_set, Instant asked) {
  if (auto* fault = std::get_if<Fault>(&key_set)) return std::move(*fault);
  auto& text = std::get<std::string>(key_set);
  // Unchanged keys keep their version, and so keep the workers' verified tokens.
  if (text.empty() || text != adopted_text_) {
    if (!json::parse_or_absent(text, json::Keep::objects_only)["keys"].is(json::Kind::array)) {
      return Fault{"its answer is not a JWK set"};
    }
    // An empty set is adopted too: it is how an issuer withdraws its last key.
    auto keys = std::make_shared<const KeySet>(keys_in_jwks(text));
    if (keys->empty()) log::warning("{} publishes no RSA, EC or Ed25519 signing key", issuer_);
    keys_->set(std::move(keys));
    adopted_text_ = std::move(text);
  }
  usable_until_ = asked + settings_.max_key_age;
  return std::nullopt;
}

void KeyServer::finish_round(const std::optional<Fault>& fault) {
  if (fault) ++failures_;
  if (fault && !last_round_failed_) {
    log::error("cannot fetch the keys of {}: {}", issuer_, fault->detail);
  } else if (!fault && last_round_failed_) {
    log::info("fetched the keys of {}", issuer_);
  }
  const std::scoped_lock lock(mutex_);
  last_round_failed_ = fault.has_value();
  fetching_ = false;
  ++rounds_;
  for (const net::Waker& waker : std::exchange(waiting_, {})) waker.wake();
}

}  // namespace holdfast::identity
