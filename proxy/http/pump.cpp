#include "proxy/http/pump.hpp"

namespace holdfast::http {

using net::Status;

Pump::State Pump::run() {
  while (state_ == State::awaiting_sender || state_ == State::awaiting_receiver) {
    const Progress progress = queue_what_has_arrived();
    if (progress == Progress::invalid) return state_ = State::sender_failed;
    if (progress == Progress::complete && !std::exchange(queued_end_, true))
      receiver_->end_body(sender_->trailers());

    const Status written = receiver_->flush();
    if (written == Status::blocked) return state_ = State::awaiting_receiver;
    if (written != Status::done) return state_ = State::receiver_failed;
    if (progress == Progress::complete) {
      memory_.release();
      return state_ = State::finished;
    }

    const bool has_room = memory_.resize_if_plenty(large_read_footprint);
    sender_->allow_large_reads(has_room);
    if (has_room && !sender_->is_screened() && sender_->splice_to(*receiver_)) continue;
    const Status read = sender_->receive(Channel::Poll::if_ready);
    if (read == Status::blocked) {
      memory_.release();
      return state_ = State::awaiting_sender;
    }
    if (read == Status::failed) return state_ = State::sender_failed;
  }
  return state_;
}

Progress Pump::queue_what_has_arrived() {
  if (sender_ == nullptr) return Progress::complete;
  for (std::string_view piece; !(piece = sender_->next_piece()).empty();) {
    if (!sender_->passes_screen(piece)) return Progress::invalid;
    receiver_->write(piece);
  }
  return sender_->body_progress();
}

}  // namespace holdfast::http
