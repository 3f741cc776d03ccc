#include "proxy/http/downstream.hpp"

#include "proxy/http/validation.hpp"

namespace holdfast::http {

using net::Status;

void Downstream::set_request(RequestHead head, std::optional<ProtocolError> problem) {
  head_ = std::move(head);
  problem_ = problem ? problem : validate(head_);
}

net::Task<std::optional<ProtocolError>> Downstream::read_body(std::size_t limit,
                                                              support::Quota::Share& memory) {
  constexpr ProtocolError too_large{
      413, "The body is larger than limits.buffered_body, or this operation's max_body, allows."};
  constexpr ProtocolError no_memory{503,
                                    "Other requests' bodies have used up limits.buffered_total."};
  if (std::max(head_.body.length.value_or(0), body_.size()) > limit) co_return too_large;
  invite_body();
  // One deadline for the whole body, or a trickle could hold its share of memory for ever.
  const Instant deadline = support::now() + idle_timeout_;
  for (;;) {
    for (std::string_view piece; !(piece = next_piece()).empty();) {
      if (piece.size() > limit - body_.size()) co_return too_large;
      if (!memory.take(piece.size())) co_return no_memory;
      body_ += piece;
    }
    if (body_progress() == Progress::complete) co_return std::nullopt;
    if (body_progress() == Progress::invalid) co_return broken_body;
    flush();
    const Status status = receive(Poll::if_ready);
    if (status == Status::done) continue;
    if (status != Status::blocked) co_return broken_body;
    const bool in_time = co_await waiter_.until(deadline);
    if (!in_time) co_return slow_body;
  }
}

net::Task<> Downstream::respond(const Response& response) {
  has_begun_response_ = true;
  queue_response(response);
  if (flush() == Status::blocked) co_await flush_all();
}

void Downstream::begin_response(const ResponseHead& response) {
  has_begun_response_ = true;
  queue_response_head(response);
}

net::Task<bool> Downstream::flush_all() {
  Instant deadline;
  for (bool in_time = true; in_time;) {
    const std::uint64_t sent_before = bytes_sent();
    const Status status = flush();
    if (status != Status::blocked) co_return status == Status::done;
    if (deadline == Instant() || bytes_sent() != sent_before)
      deadline = support::now() + idle_timeout_;
    in_time = co_await waiter_.until(deadline);
  }
  co_return false;
}

}  // namespace holdfast::http
