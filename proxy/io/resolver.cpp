#include "proxy/io/resolver.hpp"

#include <boost/asio/ip/tcp.hpp>

#include "proxy/io/loop_context.hpp"

namespace holdfast::io {
namespace {

using namespace std::chrono_literals;
using Lookup = boost::asio::ip::basic_resolver<boost::asio::ip::tcp, Executor>;

constexpr auto trusted_for = 5s;
constexpr auto least_interval = 250ms;
/// How long a new connection waits for a fresh answer when it has an old one.
constexpr auto patience = 100ms;

}  // namespace

struct Resolver::State : std::enable_shared_from_this<State> {
  void look_up_if_due(Instant at) {
    if (looking || at < due) return;
    looking = true;
    started = at;
    const auto lookup = std::make_shared<Lookup>(Loop::current().context().asio);
    lookup->async_resolve(host, std::to_string(port), Lookup::numeric_service,
                          [self = shared_from_this(), lookup](boost::system::error_code failure,
                                                              const Lookup::results_type& found) {
                            self->finish(failure, found);
                          });
  }

  void finish(boost::system::error_code failure, const Lookup::results_type& found) {
    looking = false;
    due = now() + (failure ? Duration(least_interval) : Duration(trusted_for));
    if (failure) {
      error = failure.message();
    } else {
      known.clear();
      for (const auto& entry : found) {
        known.emplace_back(entry.endpoint().data(), entry.endpoint().size());
      }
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
  } else if (const std::optional<Ip> ip = Ip::parse(url.host)) {
    state_->known.emplace_back(*ip, url.port);
  } else {
    state_->host = url.host;
    state_->port = url.port;
    state_->due = Instant();
  }
}

Task<std::vector<Address>> Resolver::addresses(Waiter& waiter, Instant deadline) {
  State& state = *state_;
  state.look_up_if_due(now());
  if (!state.known.empty()) deadline = std::min(deadline, state.started + patience);
  bool in_time = now() < deadline;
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

}  // namespace holdfast::io
