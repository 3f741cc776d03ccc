#include "proxy/http/relay.hpp"

namespace holdfast::http {
namespace {

using io::Status;
using Flow = Pump::State;

constexpr std::size_t most_interim_responses = 16;
constexpr std::string_view upgrade_fields = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

}  // namespace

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
      co_return failure(refused->kind == Failure::Kind::timeout ? 504 : 502, refused->detail);
    }
    upstream_ = std::get<Lease>(std::move(made));
  }
  written_before_ = upstream_->bytes_written();
  co_return std::nullopt;
}

io::Task<std::optional<RelayFailure>> Relay::send(std::string head, Instant not_after) {
  const bool may_meet_stale_connection = upstream_->reused() && can_resend();
  const std::uint64_t read_before = upstream_->bytes_read();
  queue_request(may_meet_stale_connection ? head : std::exchange(head, {}));
  std::optional<RelayFailure> failed = co_await await_response();
  const bool was_stale = may_meet_stale_connection && failed && failed->status == 502 &&
                         upstream_->bytes_read() == read_before;
  if (!was_stale || io::now() >= not_after) co_return failed;

  sent_earlier_ = failed->may_have_arrived;
  failed = co_await connect(not_after);
  if (failed) co_return failed;
  queue_request(std::move(head));
  co_return co_await await_response();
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
  upload_.emplace(caller_, exchange_.unread_body_, *upstream_, chunked);
}

io::Task<std::optional<RelayFailure>> Relay::await_response() {
  Instant last_upload = io::now();
  for (std::uint64_t uploaded = upstream_->bytes_written();;) {
    // If the upstream has stopped reading, it may still have answered.
    const Flow upload = upload_->run();
    if (upload == Flow::sender_failed) co_return failure(broken_body.status, broken_body.detail);
    const Progress progress = read_response_head();
    if (progress == Progress::complete) co_return std::nullopt;
    if (progress == Progress::invalid) co_return failure(502, response_problem_);
    caller_.flush();

    if (std::exchange(uploaded, upstream_->bytes_written()) != upstream_->bytes_written()) {
      last_upload = io::now();
    }
    const bool awaits_caller = upload == Flow::awaiting_sender;
    const Instant deadline =
        last_upload + (awaits_caller ? exchange_.session_.limits.idle_timeout : timeouts_.response);
    const bool in_time = co_await exchange_.waiter().until(deadline);
    if (in_time) continue;
    if (awaits_caller) co_return failure(slow_body.status, slow_body.detail);
    co_return failure(504, "no response came in time");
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

void Relay::begin_response(std::string_view fields) {
  constexpr std::size_t usual_extra = 160;
  std::string& out = caller_.output;
  out.reserve(out.size() + fields.size() + upstream_->input.bytes().size() + usual_extra);
  exchange_.append_status_line(response_.status, response_.reason);
  out += fields;
  if (response_["date"].empty()) append_date(out);

  bool chunked = false;
  if (response_.status == 101) {
    out += upgrade_fields;
    response_body_ = BodyReader::until_close();
    exchange_.unread_body_ = BodyReader::until_close();
    upload_.emplace(caller_, exchange_.unread_body_, *upstream_, false);
  } else {
    response_body_ = BodyReader::of_response(response_, exchange_.head().method);
    if (response_.content_length && response_.status != 204) {
      append_field(out, "Content-Length", std::to_string(*response_.content_length));
    } else if (!response_body_.complete()) {
      caller_reads_until_close_ = exchange_.head().http_1_0;
      chunked = !caller_reads_until_close_;
      if (chunked) out += "Transfer-Encoding: chunked\r\n";
    }
    sequel_ = exchange_.append_connection_field(!caller_reads_until_close_);
  }
  out += "\r\n";
  download_.emplace(*upstream_, response_body_, caller_, chunked);
}

io::Task<Relay::Stream> Relay::stream(Instant pause_at) {
  const bool is_tunnel = response_.status == 101;
  for (bool passed_on_close = false;;) {
    const Flow upload = upload_->run();
    if (is_tunnel && upload == Flow::finished && !std::exchange(passed_on_close, true)) {
      upstream_->socket.shut_down_writing();
    }
    const Flow download = download_->run();
    if (download == Flow::finished) {
      upstream_reusable_ = upstream_reusable_ && upload == Flow::finished;
      co_return finish();
    }
    if (download == Flow::sender_failed) {
      caller_.flush();
      break;
    }
    if (download == Flow::receiver_failed || upload == Flow::sender_failed) {
      cut();
      co_return Stream::caller_failed;
    }

    const Instant now = io::now();
    if (now >= pause_at) co_return Stream::paused;
    if (std::exchange(moved_, bytes_moved()) != bytes_moved()) last_moved_ = now;
    const Instant stalls_at = last_moved_ + exchange_.session_.limits.idle_timeout;
    if (now >= stalls_at || io::Loop::current().finishing()) {
      if (download == Flow::awaiting_sender) break;
      cut();
      co_return Stream::caller_failed;
    }
    const Instant deadline = std::min(stalls_at, pause_at);
    co_await exchange_.waiter().until(deadline);
  }
  cut();
  co_return Stream::upstream_failed;
}

Relay::Stream Relay::finish() {
  exchange_.sequel_ = sequel_;
  if (upstream_reusable_ && response_.keep_alive && !response_body_.ends_by_closing()) {
    pool_.give_back(std::move(upstream_));
  }
  return Stream::finished;
}

void Relay::cut() {
  if (caller_reads_until_close_) caller_.socket.reset_on_close();
  upstream_ = nullptr;
}

RelayFailure Relay::failure(int status, std::string_view detail) const {
  const bool sent = sent_earlier_ || (upstream_ && upstream_->bytes_written() != written_before_);
  return {status, sent, std::string(detail)};
}

std::uint64_t Relay::bytes_moved() const {
  return caller_.bytes_written() + upstream_->bytes_read() + upstream_->bytes_written();
}

}  // namespace holdfast::http
