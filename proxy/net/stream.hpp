#pragma once

#include <cstdint>
#include <string>

#include "proxy/net/socket.hpp"

#include <boost/beast/core/flat_buffer.hpp>

namespace holdfast::net {

/// Bytes that have been read and not yet used. Consumed bytes stay valid until the next read.
using Buffer = boost::beast::flat_buffer;

inline std::string_view bytes_of(const Buffer& buffer) {
  return {static_cast<const char*>(buffer.data().data()), buffer.size()};
}

/// For bytes that come from no socket.
void append(Buffer& buffer, std::string_view bytes);

/// A socket with what has been read from it and what is still to be written.
class Stream {
 public:
  explicit Stream(Waiter& waiter) : socket(waiter) {}

  /// Reads once into `input`. Whoever uses the bytes enforces their limit. A large buffer is not
  /// kept while there is nothing to read.
  Status fill();

  /// Writes as much of `output` as the socket takes. Done means all of it.
  Status flush();

  /// Adds to `output`, but a large piece with nothing before it goes straight to the socket if it
  /// can.
  void write(std::string_view bytes);
  /// Passes up to `most` bytes on without copying them, if it can, and says how many. Its `input`
  /// and the receiver's `output` must be empty.
  std::size_t splice_to(Stream& receiver, std::size_t most);

  /// Frees `input` if it is empty.
  void release_input();
  /// Shrinks both buffers to what they hold, so that an idle connection costs little.
  void release_buffers();
  /// The same, but keeps a small output buffer. For a pooled connection, which is soon used again.
  void trim_buffers();

  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] std::uint64_t bytes_written() const { return bytes_written_; }

  /// Why the last read or write did not succeed.
  [[nodiscard]] std::string why_ended() const;

  Socket socket;
  Buffer input;
  std::string output;
  /// Whether `fill` may take 64 KiB at once, rather than 4.
  bool may_read_much = true;

 private:
  std::size_t output_sent_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t bytes_written_ = 0;
  bool last_read_was_full_ = false;
};

}  // namespace holdfast::net
