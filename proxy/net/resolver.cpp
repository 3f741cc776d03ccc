#include "proxy/net/resolver.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <thread>

namespace holdfast::net {
namespace {

using namespace std::chrono_literals;

constexpr auto trusted_for = 5s;
constexpr auto least_interval = 250ms;
/// How long a new connection waits for a fresh answer when it has an old one.
constexpr auto patience = 100ms;

/// What a loop shares with the thread that looks up a name for it. `async_resolve` has one thread
/// for all of a loop's names, so a slow name would hold up the others, and then the exit.
struct Lookup {
  void run(const std::string& host, std::uint16_t port) {
    asio::io_context context;
    ErrorCode code;
    const auto entries = asio::ip::tcp::resolver(context).resolve(
        host, std::to_string(port), asio::ip::resolver_base::numeric_service, code);
    const std::scoped_lock lock(mutex);
    error = code.message();
    for (const auto& entry : entries) found.emplace_back(entry.endpoint());
    ended = true;
    asker.wake();
  }

  std::mutex mutex;
  std::vector<Address> found;
  std::string error = "the lookup could not start";
  /// Cleared when nobody waits any more, since its loop may then be gone.
  Waker asker;
  std::atomic<bool> ended = false;
};

}  // namespace

struct Resolver::State : std::enable_shared_from_this<State> {
  void look_up_if_due(Instant at) {
    if (looking || at < due) return;
    looking = true;
    started = at;
    spawn(look_up(shared_from_this()));
  }

  static Task<> look_up(std::shared_ptr<State> state) {
    Waiter waiter;
    const auto lookup = std::make_shared<Lookup>();
    lookup->asker = waiter.waker();
    try {
      std::thread([lookup, host = state->host, port = state->port] {
        lookup->run(host, port);
      }).detach();
    } catch (const std::system_error&) {
      lookup->ended = true;
    }
    for (bool in_time = true; in_time && !lookup->ended;)
      in_time = co_await waiter.until(Instant::max());
    const std::scoped_lock lock(lookup->mutex);
    lookup->asker = Waker();
    state->finish(*lookup);
  }

  void finish(Lookup& lookup) {
    looking = false;
    due =
        support::now() + (lookup.found.empty() ? Duration(least_interval) : Duration(trusted_for));
    if (lookup.found.empty()) {
      error = lookup.error;
    } else {
      known = std::move(lookup.found);
    }
    for (const Waker& waker : std::exchange(waiting, {})) waker.wake();
  }

  /// Empty when the URL gives the address itself.
  std::string host;
  std::uint16_t port = 0;
  std::vector<Address> known;
  std::string error = "the lookup timed out";
  Instant due = Instant::max();
  Instant started;
  bool looking = false;
  std::vector<Waker> waiting;
};

Resolver::Resolver(const formats::Url& url) : state_(std::make_shared<State>()) {
  if (!url.socket_path.empty()) {
    state_->known.push_back(Address::of_unix_socket(url.socket_path));
  } else if (const std::optional<Ip> ip = parse_ip(url.host)) {
    state_->known.emplace_back(*ip, url.port);
  } else {
    state_->host = url.host;
    state_->port = url.port;
    state_->due = Instant();
  }
}

Task<std::vector<Address>> Resolver::addresses(Waiter& waiter, Instant deadline) {
  State& state = *state_;
  state.look_up_if_due(support::now());
  if (!state.known.empty()) deadline = std::min(deadline, state.started + patience);
  bool in_time = support::now() < deadline;
  if (state.looking && in_time) state.waiting.push_back(waiter.waker());
  while (state.looking && in_time) in_time = co_await waiter.until(deadline);
  co_return state.known;
}

const std::string& Resolver::error() const {
  return state_->error;
}

bool Resolver::still_leads_to(const Address& address, Instant now) {
  if (state_->host.empty()) return true;
  state_->look_up_if_due(now);
  return std::ranges::count(state_->known, address) != 0;
}

void Resolver::doubt() {
  if (!state_->host.empty()) state_->due = std::min(state_->due, state_->started + least_interval);
}

}  // namespace holdfast::net
