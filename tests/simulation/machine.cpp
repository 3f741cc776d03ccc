#include "tests/simulation/machine.hpp"

#include <algorithm>
#include <utility>

namespace holdfast::simulation {

Machine& Machine::get() {
  static Machine machine;
  return machine;
}

void Machine::run_for(Duration length) {
  for (const Instant end = now + length;;) {
    bool was_busy = give_turn(world);
    if (proxy != nullptr) was_busy = give_turn(*proxy) || was_busy;
    if (was_busy) continue;
    if (now >= end) return;
    now =
        std::max(now, std::min({end, next_due(world), proxy != nullptr ? next_due(*proxy) : end}));
  }
}

bool Machine::give_turn(Process& process) {
  if (now < process.paused_until) return false;
  Process* const outer = std::exchange(running_, &process);
  bool was_busy = process.loop.poll();
  if (!process.chores.empty() && process.chores.begin()->first <= now) {
    process.chores.extract(process.chores.begin()).mapped()();
    was_busy = true;
  }
  running_ = outer;
  return was_busy;
}

Instant Machine::next_due(const Process& process) const {
  const Instant chore = process.chores.empty() ? Instant::max() : process.chores.begin()->first;
  return now < process.paused_until ? process.paused_until
                                    : std::min(process.loop.next_due(), chore);
}

void Machine::as_proxy(const std::function<void()>& work) {
  Process* const outer = std::exchange(running_, proxy);
  work();
  running_ = outer;
}

void Machine::pass_step() {
  if (std::exchange(steps_until_crash, std::max(steps_until_crash - 1, 0)) == 1) crash();
}

void Machine::crash() {
  if (proxy == nullptr || std::exchange(proxy->is_dead, true)) return;
  note("crash");
  crashes.push_back(seconds());
  // Its tasks unwind by their error paths, which closes its sockets as the kernel would.
  proxy->paused_until = Instant();
  proxy->loop.finish();
}

}  // namespace holdfast::simulation
