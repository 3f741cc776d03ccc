#include "proxy/http/connection.hpp"

#include "proxy/io/splice.hpp"

namespace holdfast::http {

using io::Status;

Status Connection::fill() {
  if (!socket.may_be_readable()) return Status::blocked;
  const io::Transfer read = socket.read(input.room());
  input.commit(read.bytes);
  bytes_read_ += read.bytes;
  return read.status;
}

Status Connection::flush() {
  while (output_sent_ < output.size()) {
    const io::Transfer written = socket.write(std::string_view(output).substr(output_sent_));
    if (written.status == Status::blocked) return Status::blocked;
    if (written.status != Status::done) return Status::failed;
    output_sent_ += written.bytes;
    bytes_written_ += written.bytes;
  }
  output.clear();
  output_sent_ = 0;
  return Status::done;
}

void Connection::write(std::string_view bytes) {
  constexpr std::size_t worth_a_call = 16 * kibibyte;
  if (output.empty() && bytes.size() >= worth_a_call) {
    // A failure shows again when the rest is flushed.
    const std::size_t written = socket.write(bytes).bytes;
    bytes_written_ += written;
    bytes.remove_prefix(written);
  }
  output += bytes;
}

std::size_t Connection::splice_to(Connection& receiver, std::size_t most) {
  const io::Spliced moved = io::splice(socket, receiver.socket, most, receiver.output);
  bytes_read_ += moved.read;
  receiver.bytes_written_ += moved.written;
  return moved.read;
}

io::Task<bool> Connection::flush_all(io::Waiter& waiter, Duration stall) {
  Instant deadline;
  for (bool in_time = true; in_time;) {
    const std::uint64_t written_before = bytes_written_;
    const Status status = flush();
    if (status != Status::blocked) co_return status == Status::done;
    if (deadline == Instant() || bytes_written_ != written_before) deadline = io::now() + stall;
    in_time = co_await waiter.until(deadline);
  }
  co_return false;
}

io::Task<Status> Connection::handshake(io::TlsSession session, io::Waiter& waiter,
                                       Instant deadline) {
  socket.start_tls(std::move(session));
  for (bool in_time = true; in_time;) {
    const Status status = socket.handshake();
    if (status != Status::blocked) co_return status;
    in_time = co_await waiter.until(deadline);
  }
  co_return Status::blocked;
}

void Connection::rest() {
  input.release_if_empty();
  output.shrink_to_fit();
}

void Connection::tidy() {
  input.release_if_empty();
  if (output.capacity() > 2 * kibibyte) output.shrink_to_fit();
}

std::string Connection::why_ended() const {
  return socket.error().empty() ? "the connection closed" : socket.error();
}

}  // namespace holdfast::http
