#include "proxy/recovery/replay_line.hpp"

namespace holdfast::recovery {
namespace {

/// One that takes longer than these is overtaken.
constexpr Duration time_to_decide{2000};
constexpr Duration time_to_send{1000};
/// Less than the store allows for a turn.
constexpr Duration longest_in_line{4000};

}  // namespace

ReplayLine::Place::Place(ReplayLine& line) : line_(line), ticket_(line.next_ticket_++) {
  line_.entries_.emplace(ticket_, Entry{taken_ + time_to_decide});
}

net::Task<bool> ReplayLine::Place::await_front(net::Waiter& waiter) {
  auto& entries = line_.entries_;
  const Instant give_up = std::max(taken_ + longest_in_line, support::now() + time_to_send);
  entries[ticket_] = {Instant::max(), waiter.waker()};
  for (auto first = entries.begin(); first->first != ticket_; first = entries.begin()) {
    const Instant now = support::now();
    if (now >= first->second.gives_way_at) {
      entries.erase(first);
      continue;
    }
    if (now >= give_up || net::Loop::current().finishing()) co_return false;
    const Instant next_look = std::min(first->second.gives_way_at, give_up);
    co_await waiter.until(next_look);
  }
  entries[ticket_] = {support::now() + time_to_send};
  line_.wake_next();
  co_return true;
}

void ReplayLine::Place::leave() {
  if (line_.entries_.erase(ticket_) > 0) line_.wake_next();
}

void ReplayLine::wake_next() const {
  for (const auto& [ticket, entry] : entries_) {
    if (entry.gives_way_at == Instant::max()) return entry.waker.wake();
  }
}

}  // namespace holdfast::recovery
