#include "proxy/io/signals.hpp"

#include <fcntl.h>

#include <array>
#include <csignal>

namespace holdfast::io {
namespace {

std::atomic<int> signal_pipe = -1;

extern "C" void pass_on_signal(int number) {
  const int saved = errno;
  const auto byte = static_cast<char>(number);
  [[maybe_unused]] const ssize_t written = ::write(signal_pipe, &byte, 1);
  errno = saved;
}

}  // namespace

Signals::Signals(Loop& loop, const std::vector<int>& numbers, std::function<void(int)> handler)
    : loop_(loop), handler_(std::move(handler)) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) throw_errno("cannot watch signals");
  reading_end_ = Descriptor(ends[0]);
  writing_end_ = Descriptor(ends[1]);
  loop.poller().watch(reading_end_.get(), *this);
  signal_pipe = writing_end_.get();
  struct sigaction action{};
  action.sa_handler = pass_on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : numbers) ::sigaction(number, &action, nullptr);
}

// The handlers stay, so that a late signal cannot cut short the last flush of evidence.
Signals::~Signals() {
  signal_pipe = -1;
  loop_.poller().forget(reading_end_.get());
}

void Signals::on_ready(Readiness /*readiness*/) {
  for (char number = 0; ::read(reading_end_.get(), &number, 1) == 1;) {
    if (!loop_.finishing()) handler_(number);
  }
}

}  // namespace holdfast::io
