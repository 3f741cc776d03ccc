#include "proxy/net/stream.hpp"

#include "proxy/net/splice.hpp"

namespace holdfast::net {
namespace {

constexpr std::size_t small_buffer = 4 * kibibyte;
constexpr std::size_t large_buffer = 64 * kibibyte;

/// Most reads are used up at once, so one buffer serves them all and stays in the cache.
thread_local Buffer spare_buffer;

}  // namespace

void append(Buffer& buffer, std::string_view bytes) {
  buffer.commit(asio::buffer_copy(buffer.prepare(bytes.size()), asio::buffer(bytes)));
}

Status Stream::fill() {
  if (!socket.may_be_readable()) {
    if (input.capacity() > small_buffer) release_input();
    return Status::blocked;
  }
  if (!may_read_much && input.capacity() > small_buffer) release_input();
  if (input.capacity() == 0) swap(input, spare_buffer);
  // Small at first, and large once a read has filled it.
  const std::size_t size = std::max(
      input.capacity(), may_read_much && last_read_was_full_ ? large_buffer : small_buffer);
  const std::size_t room = input.size() == size ? size : size - input.size();
  const Transfer read = socket.read(input.prepare(room));
  input.commit(read.bytes);
  bytes_read_ += read.bytes;
  if (read.bytes > 0) last_read_was_full_ = read.bytes == room;
  if (read.status == Status::blocked && input.capacity() > small_buffer) release_input();
  return read.status;
}

Status Stream::flush() {
  while (output_sent_ < output.size()) {
    const Transfer written = socket.write(std::string_view(output).substr(output_sent_));
    if (written.status == Status::blocked) return Status::blocked;
    if (written.status != Status::done) return Status::failed;
    output_sent_ += written.bytes;
    bytes_written_ += written.bytes;
  }
  output.clear();
  output_sent_ = 0;
  if (output.capacity() > 2 * small_buffer) output.shrink_to_fit();
  return Status::done;
}

void Stream::write(std::string_view bytes) {
  constexpr std::size_t worth_a_call = 16 * kibibyte;
  if (output.empty() && bytes.size() >= worth_a_call) {
    // A failure shows again when the rest is flushed.
    const std::size_t written = socket.write(bytes).bytes;
    bytes_written_ += written;
    bytes.remove_prefix(written);
  }
  output += bytes;
}

std::size_t Stream::splice_to(Stream& receiver, std::size_t most) {
  const Spliced moved = splice(socket, receiver.socket, most, receiver.output);
  bytes_read_ += moved.read;
  receiver.bytes_written_ += moved.written;
  return moved.read;
}

void Stream::release_input() {
  if (input.size() > 0) return;
  if (input.capacity() == small_buffer) swap(input, spare_buffer);
  input.shrink_to_fit();
}

void Stream::release_buffers() {
  trim_buffers();
  input.shrink_to_fit();
  output.shrink_to_fit();
}

void Stream::trim_buffers() {
  may_read_much = true;
  last_read_was_full_ = false;
  release_input();
  if (output.capacity() > 2 * kibibyte) output.shrink_to_fit();
}

std::string Stream::why_ended() const {
  return socket.error().empty() ? "the connection closed" : socket.error();
}

}  // namespace holdfast::net
