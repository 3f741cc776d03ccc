#include "proxy/http/exchange.hpp"

namespace holdfast::http {

using io::Status;

io::Task<bool> Exchange::read_head() {
  Connection& connection = session_.connection;
  HeadReader reader(HeadReader::Of::request, session_.limits.head);
  Instant deadline;
  Progress progress = Progress::incomplete;
  while ((progress = reader.read(connection.input, head_)) == Progress::incomplete) {
    const Status status = connection.fill();
    if (status == Status::done) continue;
    if (status != Status::blocked) co_return false;
    if (deadline == Instant()) deadline = io::now() + session_.limits.head_timeout;
    const bool in_time = co_await waiter().until(deadline);
    if (!in_time) {
      problem_ = Unacceptable{408, "The head did not arrive within limits.head_timeout."};
      co_return true;
    }
  }
  if (progress == Progress::invalid) {
    problem_ = reader.problem();
  } else {
    unread_body_ = BodyReader::of_request(head_);
  }
  co_return true;
}

io::Task<std::optional<Unacceptable>> Exchange::read_body(std::size_t limit,
                                                          io::Allowance::Share& memory) {
  constexpr Unacceptable too_large{
      413, "The body is larger than limits.buffered_body, or this operation's max_body, allows."};
  if (std::max(head_.content_length.value_or(0), body_.size()) > limit) co_return too_large;
  Connection& connection = session_.connection;
  body_is_buffered_ = true;
  invite_body();
  // One deadline for the whole body, or a trickle could hold its share of memory for ever.
  const Instant deadline = io::now() + session_.limits.idle_timeout;
  for (;;) {
    for (std::string_view piece; !(piece = unread_body_.next(connection.input)).empty();) {
      if (piece.size() > limit - body_.size()) co_return too_large;
      if (!memory.take(piece.size())) {
        co_return Unacceptable{503, "Other requests' bodies have used up limits.buffered_total."};
      }
      body_ += piece;
    }
    if (unread_body_.complete()) co_return std::nullopt;
    if (unread_body_.progress() == Progress::invalid) co_return broken_body;
    connection.flush();
    const Status status = connection.fill();
    if (status == Status::done) continue;
    if (status != Status::blocked) co_return broken_body;
    const bool in_time = co_await waiter().until(deadline);
    if (!in_time) co_return slow_body;
  }
}

void Exchange::invite_body() {
  if (std::exchange(head_.expects_continue, false) && !unread_body_.complete()) {
    session_.connection.output += "HTTP/1.1 100 Continue\r\n\r\n";
  }
}

// A refused request's small body is usually here already, and dropping it saves the connection.
void Exchange::skip_body_already_sent() {
  Connection& connection = session_.connection;
  if (unread_body_.progress() != Progress::incomplete) return;
  connection.socket.assume_readable();
  connection.fill();
  while (!unread_body_.next(connection.input).empty()) {
  }
}

void Exchange::append_status_line(int status, std::string_view reason) {
  text::append(session_.connection.output, "HTTP/1.1 ", std::to_string(status), " ", reason,
               "\r\n");
}

Exchange::Sequel Exchange::append_connection_field(bool could_keep) {
  const bool keep =
      could_keep && !problem_ && head_.keep_alive && unread_body_.complete() && !session_.draining;
  if (!keep || head_.http_1_0) {
    append_field(session_.connection.output, "Connection", keep ? "keep-alive" : "close");
  }
  return keep ? Sequel::keep : Sequel::close;
}

io::Task<> Exchange::respond(Response response) {
  constexpr std::size_t usual_extra = 160;
  skip_body_already_sent();
  std::string& out = session_.connection.output;
  out.reserve(out.size() + response.headers.size() + response.body.size() + usual_extra);
  append_status_line(response.status, reason_phrase(response.status));
  append_date(out);
  out += response.headers;
  if (response.status != 204 && response.status != 304) {
    append_field(out, "Content-Length", std::to_string(response.body.size()));
  }
  // After a request that was ambiguous, what follows it on the connection is suspect too.
  const Sequel sequel = append_connection_field(response.status != 400);
  out += "\r\n";
  if (head_.method != "HEAD") out += response.body;
  const bool sent = co_await session_.connection.flush_all(waiter(), session_.limits.idle_timeout);
  if (sent) sequel_ = sequel;
}

}  // namespace holdfast::http
