#include "proxy/io/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <limits>
#include <span>

namespace holdfast::io {
namespace {

constexpr std::uint32_t reading_events = EPOLLIN | EPOLLRDHUP | EPOLLET;
constexpr std::uint64_t nobody = std::numeric_limits<std::uint64_t>::max();

void control(const Descriptor& epoll, int action, int descriptor, std::uint32_t events,
             std::uint64_t key) {
  epoll_event wanted{.events = events, .data = {.u64 = key}};
  if (::epoll_ctl(epoll.get(), action, descriptor, &wanted) != 0)
    throw_errno("cannot watch a socket");
}

}  // namespace

// Each write to the eventfd is a new edge, so it never needs reading.
Poller::Poller()
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      interruption_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!epoll_ || !interruption_) throw_errno("cannot start an event loop");
  control(epoll_, EPOLL_CTL_ADD, interruption_.get(), reading_events, nobody);
}

void Poller::watch(int descriptor, Watcher& watcher) {
  if (descriptor >= std::ssize(slots_)) slots_.resize(descriptor + 1);
  ++slots_[descriptor].generation;
  control(epoll_, EPOLL_CTL_ADD, descriptor, reading_events, key_of(descriptor));
  slots_[descriptor].watcher = &watcher;
}

void Poller::watch_writing_too(int descriptor) {
  control(epoll_, EPOLL_CTL_MOD, descriptor, reading_events | EPOLLOUT, key_of(descriptor));
}

void Poller::forget(int descriptor) {
  slots_[descriptor].watcher = nullptr;
}

void Poller::remind(int descriptor) {
  reminders_.push_back(key_of(descriptor));
}

bool Poller::poll(std::optional<Duration> patience) {
  constexpr Duration longest_sleep = std::chrono::hours(1);
  if (!reminders_.empty()) patience = Duration(0);
  std::array<epoll_event, 128> events;
  const int timeout =
      patience ? static_cast<int>(std::clamp(*patience, Duration(0), longest_sleep).count()) : -1;
  const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
  const std::vector<std::uint64_t> reminders = std::exchange(reminders_, {});

  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const bool failed = (event.events & (EPOLLERR | EPOLLHUP)) != 0;
    const bool ended = failed || (event.events & EPOLLRDHUP) != 0;
    deliver(event.data.u64, {ended || (event.events & EPOLLIN) != 0,
                             failed || (event.events & EPOLLOUT) != 0, ended});
  }
  for (const std::uint64_t key : reminders) deliver(key, {.readable = true});
  return count > 0 || !reminders.empty();
}

void Poller::interrupt() const {
  ::eventfd_write(interruption_.get(), 1);
}

std::uint64_t Poller::key_of(int descriptor) const {
  return (std::uint64_t{slots_[descriptor].generation} << 32U) |
         static_cast<std::uint32_t>(descriptor);
}

void Poller::deliver(std::uint64_t key, Readiness readiness) const {
  if (key == nobody) return;
  const Slot slot = slots_[static_cast<std::uint32_t>(key)];
  if (slot.watcher != nullptr && slot.generation == key >> 32U) slot.watcher->on_ready(readiness);
}

}  // namespace holdfast::io
