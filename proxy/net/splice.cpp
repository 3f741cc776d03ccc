#include "proxy/net/splice.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

namespace holdfast::net {
namespace {

/// Also the most that a slow receiver can leave in memory.
constexpr std::size_t most_at_once = 128 * kibibyte;

/// One for each thread. It is empty between calls, so all of that thread's connections share it.
struct Pipe {
  bool open() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return false;
    exit = support::Descriptor(ends[0]);
    entrance = support::Descriptor(ends[1]);
    return true;
  }

  support::Descriptor exit;
  support::Descriptor entrance;
};

std::size_t move_bytes(int from, int to, std::size_t most) {
  return std::max<ssize_t>(::splice(from, nullptr, to, nullptr, most, SPLICE_F_NONBLOCK), 0);
}

}  // namespace

Spliced splice(Socket& sender, Socket& receiver, std::size_t most, std::string& unwritten) {
  thread_local Pipe idle_pipe;
  if (sender.uses_tls() || receiver.uses_tls() || !sender.may_be_readable()) return {};
  // Taken, so that a failure closes it with what it holds, which must never reach another caller.
  Pipe pipe = std::exchange(idle_pipe, {});
  if (!pipe.exit && !pipe.open()) return {};

  Spliced moved{move_bytes(sender.descriptor(), pipe.entrance.get(), std::min(most, most_at_once))};
  if (moved.read > 0) {
    sender.yield_reading();
    moved.written = move_bytes(pipe.exit.get(), receiver.descriptor(), moved.read);
  }
  if (const std::size_t left = moved.read - moved.written; left > 0) {
    unwritten.resize(unwritten.size() + left);
    if (::read(pipe.exit.get(), &unwritten[unwritten.size() - left], left) !=
        static_cast<ssize_t>(left))
      support::throw_errno("cannot empty a pipe");
  }
  idle_pipe = std::move(pipe);
  return moved;
}

}  // namespace holdfast::net
