#include "proxy/net/signals.hpp"

#include <boost/asio/basic_signal_set.hpp>
#include <csignal>
#include "proxy/support/descriptor.hpp"

namespace holdfast::net {
namespace {

using SignalSet = asio::basic_signal_set<Executor>;

void await_signal(SignalSet& signals, std::function<void(int)> handler) {
  signals.async_wait([&signals, callback = std::move(handler)](ErrorCode error, int number) {
    if (error || Loop::current().finishing()) return;
    callback(number);
    await_signal(signals, callback);
  });
}

/// Without this, which Asio 1.81 cannot set, a signal would fail another thread's blocking call.
void restart_interrupted_calls(int number) {
  struct sigaction action{};
  ::sigaction(number, nullptr, &action);
  action.sa_flags |= SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

}  // namespace

void handle_signals(Loop& loop, std::initializer_list<int> numbers,
                    std::function<void(int)> handler) {
  // Never destroyed, because that would restore each signal's default action.
  static auto* const signals = new SignalSet(loop.executor());
  for (const int number : numbers) {
    signals->add(number);
    restart_interrupted_calls(number);
  }
  await_signal(*signals, std::move(handler));
}

void ignore_write_signals() {
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(number, SIG_IGN) == SIG_ERR) support::throw_errno("cannot ignore a signal");
  }
}

}  // namespace holdfast::net
