#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "proxy/net/connection_table.hpp"
#include "proxy/net/listener.hpp"
#include "proxy/net/waiter.hpp"

#include <boost/asio/basic_socket_acceptor.hpp>

namespace holdfast::net {

/// A connection that belongs to no loop yet.
struct Accepted {
  support::Descriptor descriptor;
  Address peer;
  ConnectionTable::Slot slot;
};

/// Accepts connections up to a limit, and refuses the rest quickly rather than leaving them in
/// the kernel's queue, also when the process has run out of descriptors.
class Acceptor {
 public:
  using Deliver = std::function<void(Accepted)>;

  /// `refusal` is what a caller is sent when there is no room even to read its request.
  /// It is full, too, when `descriptor_percent` of those that the process had to spare are in use.
  Acceptor(Listener listener, std::size_t connection_limit, std::string_view refusal,
           std::size_t descriptor_percent = 85);

  [[nodiscard]] const Address& address() const { return listener_.address; }

  /// Call before `start`.
  void limit_requests(std::size_t most) { connections_.limit_requests(most); }

  /// Hands each connection to `deliver` on this thread's loop until `stop`, and then closes the
  /// listener.
  void start(Deliver deliver);

  /// Call on the loop that runs it.
  void stop();

  /// Safe from any thread.
  [[nodiscard]] std::size_t open_connections() const { return connections_.open(); }
  [[nodiscard]] bool idle() const {
    return !listening_ && connections_.open() + connections_.closing() == 0;
  }

 private:
  using Listening = asio::basic_socket_acceptor<asio::generic::stream_protocol, Executor>;
  enum class Backlog : std::uint8_t { more, empty, stuck };

  Task<> run(Deliver deliver);
  Backlog accept_one(Listening& listening, const Deliver& deliver);
  Backlog refuse_with_spare_descriptor(Listening& listening);

  Listener listener_;
  std::string_view refusal_;
  ConnectionTable connections_;
  std::size_t descriptor_percent_;
  support::Descriptor spare_;
  Instant next_warning_;
  Waker waker_;
  bool awaits_caller_ = false;
  bool stopping_ = false;
  std::atomic<bool> listening_ = true;
};

}  // namespace holdfast::net
