#include "proxy/http/delivery.hpp"

namespace holdfast::http {

using io::Status;

io::Task<std::optional<RelayFailure>> Delivery::connect() {
  const Instant deadline = io::now() + timeouts_.connect;
  std::variant<Lease, Failure> made = co_await pool_.connect(waiter_, deadline);
  if (const auto* refused = std::get_if<Failure>(&made)) co_return failure_to_connect(*refused);
  upstream_ = std::get<Lease>(std::move(made));
  co_return std::nullopt;
}

bool Delivery::still_connected() {
  upstream_->socket.assume_readable();
  return upstream_->fill() == Status::blocked;
}

void Delivery::start(std::string head, std::string_view body) {
  method_ = head.substr(0, head.find(' '));
  text::append(head, "Connection: close\r\n\r\n", body);
  upstream_->output = std::move(head);
  upstream_->flush();
}

io::Task<std::optional<RelayFailure>> Delivery::await_response() {
  const auto failure = [&](int status, std::string_view detail) {
    return RelayFailure{status, upstream_->bytes_written() > 0, std::string(detail)};
  };
  HeadReader reader(HeadReader::Of::response, response_head_limits);
  Instant deadline = io::now() + timeouts_.response;
  while (response_.status < 200) {
    const Progress progress = reader.read(upstream_->input, response_);
    if (progress == Progress::invalid) co_return failure(502, reader.problem().detail);
    if (progress == Progress::complete) continue;

    const std::uint64_t written_before = upstream_->bytes_written();
    upstream_->flush();
    if (upstream_->bytes_written() != written_before) deadline = io::now() + timeouts_.response;
    const Status status = upstream_->fill();
    if (status == Status::done) continue;
    if (status != Status::blocked) co_return failure(502, upstream_->why_ended());
    const bool in_time = co_await waiter_.until(deadline);
    if (!in_time) co_return failure(504, "no response came in time");
  }
  body_ = BodyReader::of_response(response_, method_);
  has_body_ = !body_.complete();
  co_return std::nullopt;
}

io::Task<Progress> Delivery::read_body(std::string& into) {
  const std::size_t size_before = into.size();
  const Instant deadline = io::now() + timeouts_.response;
  for (;;) {
    for (std::string_view piece; !(piece = body_.next(upstream_->input)).empty();) into += piece;
    if (body_.progress() != Progress::incomplete || into.size() != size_before)
      co_return body_.progress();
    upstream_->flush();
    const Status status = upstream_->fill();
    if (status == Status::closed) body_.end_of_input();
    if (status == Status::failed) co_return Progress::invalid;
    if (status != Status::blocked) continue;
    const bool in_time = co_await waiter_.until(deadline);
    if (!in_time) co_return Progress::invalid;
  }
}

}  // namespace holdfast::http
