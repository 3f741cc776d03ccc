#include "proxy/http/relay.hpp"

#include "proxy/http/passing.hpp"

namespace holdfast::http {
namespace {

using io::Status;
using Flow = Pump::State;

constexpr std::size_t most_interim_responses = 16;
/// A caller that has closed its side may still be reading, but is not waited for through a silence.
constexpr Duration patience_after_close = std::chrono::seconds(2);

io::Task<bool> passes(Recheck& recheck) {
  const std::optional<Instant> next = co_await recheck.ask();
  if (next) recheck.due = *next;
  co_return next.has_value();
}

}  // namespace

RelayFailure failure_to_connect(const Failure& failure) {
  return {failure.kind == Failure::Kind::timeout ? 504 : 502, false, failure.detail};
}

Relay::Relay(Exchange& exchange, Pool& pool, const UpstreamTimeouts& timeouts)
    : exchange_(exchange),
      caller_(exchange.session_.connection),
      pool_(pool),
      timeouts_(timeouts) {}

bool Relay::can_resend() const {
  return is_safe(exchange_.head().method) && !exchange_.head().has_body();
}

io::Task<std::optional<RelayFailure>> Relay::connect(Instant not_after) {
  // A second attempt takes a new connection, since the other idle ones may be as dead.
  const bool first = std::exchange(upstream_, nullptr) == nullptr;
  if (first) {
    upstream_ =
        pool_.take_idle(can_resend() ? Reuse::freely : Reuse::cautiously, exchange_.waiter());
  }
  if (!upstream_) {
    const Instant deadline = std::min(not_after, io::now() + timeouts_.connect);
    std::variant<Lease, Failure> made = co_await pool_.connect(exchange_.waiter(), deadline);
    if (const auto* refused = std::get_if<Failure>(&made)) {
      co_return failure(failure_to_connect(*refused).status, refused->detail);
    }
    upstream_ = std::get<Lease>(std::move(made));
  }
  written_before_ = upstream_->bytes_written();
  co_return std::nullopt;
}

io::Task<std::optional<RelayFailure>> Relay::send(std::string head, Instant not_after,
                                                  Recheck& recheck) {
  const bool may_meet_stale_connection = upstream_->reused() && can_resend();
  const std::uint64_t read_before = upstream_->bytes_read();
  queue_request(may_meet_stale_connection ? head : std::exchange(head, {}));
  std::optional<RelayFailure> failed = co_await await_response(recheck);
  if (may_meet_stale_connection && failed && failed->status == 502 &&
      upstream_->bytes_read() == read_before && io::now() < not_after) {
    sent_earlier_ = failed->may_have_arrived;
    failed = co_await connect(not_after);
    if (failed) co_return failed;
    queue_request(std::move(head));
    failed = co_await await_response(recheck);
  }
  if (failed) upstream_ = nullptr;
  co_return failed;
}

void Relay::queue_request(std::string head) {
  const Head& request = exchange_.head();
  const bool chunked = request.chunked && !exchange_.body_is_buffered_;
  if (chunked) {
    head += "Transfer-Encoding: chunked\r\n";
  } else if (request.chunked || request.content_length) {
    const std::uint64_t length = request.content_length.value_or(exchange_.body().size());
    append_field(head, "Content-Length", std::to_string(length));
  }
  if (request.websocket) {
    head += upgrade_fields;
    upstream_reusable_ = false;
  } else if (request.has_body() && (is_safe(request.method) || request.method == "DELETE")) {
    // Some servers leave such a body unread and then take it for a request of its own.
    head += "Connection: close\r\n";
    upstream_reusable_ = false;
  }
  text::append(head, "\r\n", exchange_.body());
  upstream_->output = std::move(head);

  exchange_.invite_body();
  if (!exchange_.unread_body_.complete()) {
    // The body has often arrived during the question, and can leave with the head.
    caller_.socket.assume_readable();
    caller_.fill();
  }
  upload_ = Pump(caller_, exchange_.unread_body_, *upstream_, chunked);
}

io::Task<std::optional<RelayFailure>> Relay::await_response(Recheck& recheck) {
  Instant now = io::now();
  Instant last_upload = now;
  for (std::uint64_t uploaded = upstream_->bytes_written();; now = io::now()) {
    if (now >= recheck.due) {
      const bool allowed = co_await passes(recheck);
      if (!allowed) co_return failure(0, "a recheck ended it");
    }
    // If the upstream has stopped reading, it may still have answered.
    const Flow upload = upload_.run();
    if (upload == Flow::sender_failed) co_return failure(broken_body.status, broken_body.detail);
    const Progress progress = read_response_head();
    if (progress == Progress::complete) co_return std::nullopt;
    if (progress == Progress::invalid) co_return failure(502, response_problem_);
    caller_.flush();

    if (std::exchange(uploaded, upstream_->bytes_written()) != upstream_->bytes_written())
      last_upload = now;
    const bool awaits_caller = upload == Flow::awaiting_sender;
    const Instant deadline =
        last_upload + (awaits_caller ? exchange_.session_.limits.idle_timeout : timeouts_.response);
    if (now >= deadline || io::Loop::current().finishing()) {
      co_return awaits_caller ? failure(slow_body.status, slow_body.detail)
                              : failure(504, "no response came in time");
    }
    const Instant next_look = std::min(deadline, recheck.due);
    co_await exchange_.waiter().until(next_look);
  }
}

Progress Relay::read_response_head() {
  const auto refuse = [&](std::string_view problem) {
    response_problem_ = problem;
    return Progress::invalid;
  };
  for (;;) {
    const Progress progress = response_reader_.read(upstream_->input, response_);
    if (progress == Progress::invalid) return refuse(response_reader_.problem().detail);
    if (progress == Progress::incomplete) {
      const Status status = upstream_->fill();
      if (status == Status::blocked) return Progress::incomplete;
      if (status != Status::done) return refuse(upstream_->why_ended());
    } else if (response_.status == 101) {
      const bool agreed = exchange_.head().websocket && response_.websocket;
      return agreed ? Progress::complete : refuse("it switched to a protocol that was not offered");
    } else if (response_.status >= 200) {
      return Progress::complete;
    } else if (++interim_responses_ > most_interim_responses) {
      return refuse("it sent too many interim responses");
    } else if (!exchange_.head().http_1_0) {
      exchange_.append_status_line(response_.status, response_.reason);
      for (const auto& [name, value] : response_.fields) append_field(caller_.output, name, value);
      caller_.output += "\r\n";
    }
  }
}

io::Task<Relay::Stream> Relay::stream(std::string fields, Recheck& recheck) {
  BodyReader body = BodyReader::of_response(response_, exchange_.head().method);
  if (response_.status == 101) {
    body = BodyReader::until_close();
    exchange_.unread_body_ = BodyReader::until_close();
    upload_ = Pump(caller_, exchange_.unread_body_, *upstream_, false);
  }
  Passing passing(exchange_, response_, fields, !body.complete());
  Pump download(*upstream_, body, caller_, passing.chunked());
  std::optional<Stream> ending;
  while (!(ending = move_bytes(download))) {
    const Instant next_look = std::min(stalls_at_, recheck.due);
    co_await exchange_.waiter().until(next_look);
    if (io::now() < recheck.due) continue;
    const bool allowed = co_await passes(recheck);
    if (!allowed) break;
  }
  if (ending == Stream::finished) {
    passing.mark_complete();
    const bool clean =
        upload_.run() == Flow::finished && response_.keep_alive && !body.ends_by_closing();
    if (upstream_reusable_ && clean) pool_.give_back(std::move(upstream_));
  } else {
    passing.cut();
  }
  co_return ending.value_or(Stream::closed_by_proxy);
}

std::optional<Relay::Stream> Relay::move_bytes(Pump& download) {
  const bool is_tunnel = response_.status == 101;
  const Flow upload = upload_.run();
  const Flow flow = download.run();
  if (flow == Flow::finished) return Stream::finished;
  if (flow == Flow::sender_failed) {
    caller_.flush();
    return Stream::upstream_failed;
  }
  if (flow == Flow::receiver_failed || upload == Flow::sender_failed) return Stream::caller_left;

  // What this reads is the caller's next request, which stays in the buffer.
  if (upload == Flow::finished && !caller_has_closed_ && caller_.input.empty()) {
    const Status status = is_tunnel ? Status::closed : caller_.fill();
    if (status == Status::failed) return Stream::caller_left;
    caller_has_closed_ = status == Status::closed;
    if (is_tunnel) upstream_->socket.shut_down_writing();
  }
  if (!has_stalled(flow)) return std::nullopt;
  if (caller_has_closed_ || flow == Flow::awaiting_receiver) return Stream::caller_left;
  return is_tunnel || io::Loop::current().finishing() ? Stream::closed_by_proxy
                                                      : Stream::upstream_failed;
}

bool Relay::has_stalled(Flow download) {
  const Instant now = io::now();
  const std::uint64_t moved =
      caller_.bytes_written() + upstream_->bytes_read() + upstream_->bytes_written();
  if (std::exchange(moved_, moved) != moved) last_moved_ = now;
  Duration patience = exchange_.session_.limits.idle_timeout;
  if (caller_has_closed_ && download == Flow::awaiting_sender)
    patience = std::min(patience, patience_after_close);
  stalls_at_ = last_moved_ + patience;
  return now >= stalls_at_ || io::Loop::current().finishing();
}

RelayFailure Relay::failure(int status, std::string_view detail) const {
  const bool sent = sent_earlier_ || (upstream_ && upstream_->bytes_written() != written_before_);
  return {status, sent, std::string(detail)};
}

}  // namespace holdfast::http
