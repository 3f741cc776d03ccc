#pragma once

#include <functional>
#include <optional>

#include "proxy/io/allowance.hpp"
#include "proxy/io/listener.hpp"
#include "proxy/io/waiter.hpp"

namespace holdfast::http {

struct Accepted {
  io::Descriptor descriptor;
  std::optional<io::Ip> peer;
  io::Allowance::Share slot;
  /// It was accepted only to be told so.
  bool over_limit = false;
};

/// Accepts connections up to a limit, and refuses the rest quickly rather than leaving them in
/// the kernel's queue, also when the process has run out of descriptors.
class Acceptor {
 public:
  Acceptor(io::Listener listener, std::size_t connection_limit);

  [[nodiscard]] const io::Address& address() const { return listener_.address; }

  /// Hands each connection to `deliver` until `stop`, and then closes the listener.
  io::Task<> run(std::function<void(Accepted)> deliver);

  /// Call on the loop that runs it.
  void stop();

  /// Safe from any thread.
  [[nodiscard]] std::size_t open_connections() const { return served_.used(); }
  [[nodiscard]] bool idle() const { return !listening_ && served_.used() + refused_.used() == 0; }

 private:
  enum class Backlog : std::uint8_t { more, empty, stuck };

  Backlog accept_one(int listener, const std::function<void(Accepted)>& deliver);
  Backlog refuse_with_spare_descriptor(int listener);

  io::Listener listener_;
  io::Allowance served_;
  io::Allowance refused_;
  io::Descriptor spare_;
  Instant next_warning_;
  io::Waker waker_;
  bool stopping_ = false;
  std::atomic<bool> listening_ = true;
};

}  // namespace holdfast::http
