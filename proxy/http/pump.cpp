#include "proxy/http/pump.hpp"

#include <fmt/core.h>

namespace holdfast::http {

using io::Status;

Pump::State Pump::run() {
  while (state_ == State::awaiting_sender || state_ == State::awaiting_receiver) {
    queue_what_has_arrived();
    if (body_->progress() == Progress::invalid) return state_ = State::sender_failed;

    const Status written = receiver_->flush();
    if (written == Status::blocked) return state_ = State::awaiting_receiver;
    if (written != Status::done) return state_ = State::receiver_failed;
    if (queued_end_) return state_ = State::finished;

    if (splice_some()) continue;
    const Status read = sender_->fill();
    if (read == Status::blocked) return state_ = State::awaiting_sender;
    if (read == Status::failed) return state_ = State::sender_failed;
    if (read == Status::closed) body_->end_of_input();
  }
  return state_;
}

bool Pump::splice_some() {
  constexpr std::size_t worth_two_calls = 32 * kibibyte;
  if (chunked_ || body_->remaining() < worth_two_calls) return false;
  const std::size_t moved = sender_->splice_to(*receiver_, body_->remaining());
  if (moved > 0) body_->skip(moved);
  return moved > 0;
}

void Pump::queue_what_has_arrived() {
  std::string& out = receiver_->output;
  for (std::string_view piece; !(piece = body_->next(sender_->input)).empty();) {
    chunked_ ? append_content(out, piece, true) : receiver_->write(piece);
  }
  if (body_->complete() && !std::exchange(queued_end_, true) && chunked_) out += last_chunk;
}

void append_content(std::string& out, std::string_view piece, bool chunked) {
  if (chunked && !piece.empty()) {
    text::append(out, fmt::format("{:x}\r\n", piece.size()), piece, "\r\n");
  } else {
    out += piece;
  }
}

}  // namespace holdfast::http
