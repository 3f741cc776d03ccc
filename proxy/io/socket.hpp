#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "proxy/io/address.hpp"
#include "proxy/io/descriptor.hpp"
#include "proxy/io/tls.hpp"
#include "proxy/io/waiter.hpp"

namespace holdfast::io {

enum class Status : std::uint8_t {
  done,
  /// The socket will wake its waiter when it is worth trying again.
  blocked,
  /// The peer has finished sending.
  closed,
  failed,
};

struct Transfer {
  Status status;
  std::size_t bytes = 0;
};

/// A non-blocking stream socket, with or without TLS. The loop only reports readiness: no operation
/// holds a buffer while it waits, so an idle connection has none and nothing needs cancelling.
class Socket final : Poller::Watcher {
 public:
  Socket(Descriptor descriptor, Waiter& waiter);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  /// The waiter must outlive the socket, or be replaced first.
  void set_waiter(Waiter& waiter) { waiter_ = &waiter; }

  Status connect(const Address& address);

  void start_tls(TlsSession session);
  Status handshake();
  [[nodiscard]] bool uses_tls() const { return tls_ != nullptr; }
  [[nodiscard]] std::optional<PeerCertificate> peer_certificate() const;

  /// Whether a read may find something. If not, the waiter will be woken when one may.
  [[nodiscard]] bool may_be_readable() const { return readable_; }

  /// Makes the next read ask the kernel, rather than trust what the loop last heard.
  void assume_readable() { readable_ = true; }

  /// For a reader that stops while there may be more. The others get their turn, and then it is
  /// woken.
  void read_more_later();

  Transfer read(std::span<char> into);
  Transfer write(std::string_view bytes);
  void shut_down_writing();

  /// Makes closing send a reset, so that the peer cannot take it for a clean end.
  void reset_on_close();

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  /// Why the last call failed.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void on_ready(Readiness readiness) override;

  Status block_reading();
  Status block_writing();
  Status fail(std::string reason);
  Status after_tls_error(int result);

  Descriptor descriptor_;
  Poller& poller_;
  Waiter* waiter_;
  TlsSession tls_{nullptr, nullptr};
  bool readable_ = false;
  bool writable_ = true;
  bool watches_writing_ = false;
  bool peer_ended_ = false;

  bool failed_ = false;
  bool resets_ = false;
  std::string error_;
};

/// A new stream socket, or none with `errno` set.
Descriptor open_socket(int family);

}  // namespace holdfast::io
