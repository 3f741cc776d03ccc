#pragma once

#include <cstdint>
#include <string>

#include "proxy/http/buffer.hpp"
#include "proxy/io/socket.hpp"

namespace holdfast::http {

/// A socket with what has been read from it and what is still to be written.
class Connection {
 public:
  Connection(io::Descriptor descriptor, io::Waiter& waiter)
      : socket(std::move(descriptor), waiter) {}

  /// Reads once into `input`.
  io::Status fill();

  /// Writes as much of `output` as the socket takes. Done means all of it.
  io::Status flush();

  /// Adds to `output`, but a large piece with nothing before it goes straight to the socket if it
  /// can.
  void write(std::string_view bytes);
  /// Passes up to `most` bytes on without copying them, if it can, and says how many. Its `input`
  /// and the receiver's `output` must be empty.
  std::size_t splice_to(Connection& receiver, std::size_t most);
  /// Writes all of `output`. False if the peer goes, or takes nothing for `stall`.
  io::Task<bool> flush_all(io::Waiter& waiter, Duration stall);

  /// Blocked means that the deadline passed.
  io::Task<io::Status> handshake(io::TlsSession session, io::Waiter& waiter, Instant deadline);

  /// Frees empty buffers, so that an idle connection costs little.
  void rest();
  /// The same, but keeps small ones. For a pooled connection, which is soon used again.
  void tidy();

  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }

  /// Why the last read or write did not succeed.
  [[nodiscard]] std::string why_ended() const;

  io::Socket socket;
  Buffer input;
  std::string output;

 private:
  std::size_t output_sent_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_written_ = 0;
};

}  // namespace holdfast::http
