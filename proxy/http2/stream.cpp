#include "proxy/http2/stream.hpp"

#include "proxy/http2/connection.hpp"
#include "proxy/http2/fields.hpp"

namespace holdfast::http2 {

using http::Progress;
using net::Status;

Stream::~Stream() {
  // After a whole message of ours, the peer need only stop sending (RFC 9113, section 8.1).
  send_reset(sent_.has_ended && connection_.is_server() ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
}

void Stream::reset(std::uint32_t code) {
  if (send_reset(code)) on_close(code);
}

bool Stream::send_reset(std::uint32_t code) {
  if (id == 0 || closed_) return false;
  nghttp2_submit_rst_stream(connection_.session(), NGHTTP2_FLAG_NONE, id, code);
  connection_.forget(id);
  connection_.wake();
  return true;
}

void Stream::wake() {
  waiter_.waker().wake();
}

Status Stream::receive() {
  constexpr std::size_t small_read = 4 * kibibyte;
  if (has_piece_) return Status::done;
  std::string& waiting = incoming_.waiting;
  std::size_t size = may_read_much_ ? waiting.size() : std::min(waiting.size(), small_read);
  // More may yet come and make it malformed. By then, the last byte would have completed it in
  // HTTP/1.1.
  if (size > 0 && incoming_.left == size && !incoming_.has_ended) --size;
  if (size == 0) {
    piece_ = std::string();
    piece_.shrink_to_fit();
    if (incoming_.has_ended) return Status::closed;
    return closed_ ? Status::failed : Status::blocked;
  }
  if (size == waiting.size()) {
    piece_ = std::exchange(waiting, {});
    incoming_.memory.release();
  } else {
    piece_.assign(waiting, 0, size);
    waiting.erase(0, size);
  }
  has_piece_ = true;
  if (incoming_.left) *incoming_.left -= size;
  if (!incoming_.has_ended && !closed_) {
    nghttp2_session_consume_stream(connection_.session(), id, size);
    connection_.wake();
  }
  return Status::done;
}

std::string_view Stream::next_piece() {
  return std::exchange(has_piece_, false) ? std::string_view(piece_) : std::string_view();
}

Progress Stream::body_progress() const {
  return incoming_.has_ended && incoming_.waiting.empty() && !has_piece_ ? Progress::complete
                                                                         : Progress::incomplete;
}

void Stream::end_body(const http::Headers& trailers) {
  outgoing_trailers_ = trailers;
  is_ending_ = true;
}

Status Stream::flush() {
  if (sent_.has_ended) return Status::done;
  if (closed_) return Status::failed;
  const bool has_more = sent_.has_head && (unsent() > 0 || is_ending_);
  if (has_more && std::exchange(is_deferred_, false))
    nghttp2_session_resume_data(connection_.session(), id);
  awaits_sending_ = false;
  connection_.serialize();
  if (sent_.has_ended) return Status::done;
  if (closed_) return Status::failed;
  awaits_sending_ = sent_.has_head && (unsent() > 0 || is_ending_);
  return awaits_sending_ ? Status::blocked : Status::done;
}

ssize_t Stream::give(std::span<std::uint8_t> room, std::uint32_t& flags) {
  const std::size_t size =
      unsent() == 0 ? 0 : std::min({room.size(), unsent(), connection_.allowance_for(id)});
  is_deferred_ = size == 0 && (!is_ending_ || unsent() > 0);
  if (is_deferred_) return NGHTTP2_ERR_DEFERRED;
  std::memcpy(room.data(), outgoing_.data() + outgoing_taken_, size);
  outgoing_taken_ += size;
  sent_.bytes += size;
  // Its task counts the time since the last progress.
  if (std::exchange(awaits_sending_, is_ending_ && awaits_sending_)) wake();
  if (unsent() > 0) return static_cast<ssize_t>(size);
  outgoing_ = std::string();
  outgoing_.shrink_to_fit();
  outgoing_taken_ = 0;
  if (is_ending_) flags |= NGHTTP2_DATA_FLAG_EOF;
  if (is_ending_ && !outgoing_trailers_.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    FieldList fields;
    fields.add(outgoing_trailers_);
    if (nghttp2_submit_trailer(connection_.session(), id, fields.data(), fields.size()) != 0)
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }
  return static_cast<ssize_t>(size);
}

void Stream::on_data(std::string_view bytes) {
  const bool had_nothing = incoming_.waiting.size() <= 1;
  incoming_.waiting += bytes;
  incoming_.bytes += bytes.size();
  // The window bounds each stream, and this bounds them all.
  if (!incoming_.memory.resize(incoming_.waiting.capacity())) {
    incoming_.waiting.clear();
    incoming_.waiting.shrink_to_fit();
    return reset(NGHTTP2_ENHANCE_YOUR_CALM);
  }
  if (had_nothing) wake();
}

void Stream::on_end() {
  const bool is_woken = incoming_.waiting.size() > 1;
  incoming_.has_ended = true;
  if (!is_woken) wake();
}

void Stream::on_head_sent(std::size_t size) {
  // Even one that is empty shows that the peer may have acted.
  sent_.bytes += size + 1;
}

void Stream::on_end_sent() {
  sent_.has_ended = true;
  if (awaits_sending_) wake();
}

void Stream::on_close(std::uint32_t code) {
  closed_ = code;
  wake();
}

}  // namespace holdfast::http2
