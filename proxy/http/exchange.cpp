#include "proxy/http/exchange.hpp"

#include "proxy/http/rpc.hpp"

namespace holdfast::http {
namespace {

using net::Status;
using Kind = Failure::Kind;
using Poll = Channel::Poll;

/// Each is queued for the caller, so they must not pile up.
constexpr std::size_t most_interim_responses = 16;
/// Enough to read a whole answer, and few enough that a flood cannot outlast a deadline for long.
constexpr std::size_t most_last_looks = 128;

}  // namespace

net::Task<bool> Recheck::passes() {
  const std::optional<Instant> next = co_await ask();
  if (next) due = *next;
  co_return next.has_value();
}

bool Exchange::take_idle() {
  if (!upstream_ && reuse_ != Reuse::never) upstream_ = pool_.take_idle(reuse_, waiter_);
  return upstream_ != nullptr;
}

net::Task<std::optional<Failure>> Exchange::connect(Instant not_after) {
  upstream_ = nullptr;
  const Instant deadline = std::min({not_after, deadline_, support::now() + timeouts_.connect});
  Pool::Connected made = co_await pool_.connect(reuse_, waiter_, deadline);
  if (auto* failure = std::get_if<Failure>(&made)) {
    failure->may_have_arrived = sent_earlier_;
    co_return std::move(*failure);
  }
  upstream_ = std::get<std::unique_ptr<Upstream>>(std::move(made));
  co_return std::nullopt;
}

bool Exchange::is_still_connected() {
  return upstream_->receive(Poll::always) == Status::blocked;
}

void Exchange::send(const Request& request) {
  request_ = request;
  if (reuse_ != Reuse::never && upstream_->endangers_others(*request.head)) {
    reuse_ = Reuse::never;
    upstream_ = nullptr;
  } else {
    start_attempt();
  }
}

net::Task<std::optional<Failure>> Exchange::start_on_new_connection() {
  std::optional<Failure> failure = co_await connect(request_.not_after);
  if (!failure) start_attempt();
  co_return failure;
}

void Exchange::start_attempt() {
  sent_before_ = upstream_->bytes_sent();
  received_before_ = upstream_->bytes_received();
  Downstream* caller = request_.caller;
  has_whole_body_ = caller == nullptr || caller->body_progress() == Progress::complete;
  if (has_whole_body_) {
    const Headers* given = request_.trailers;
    Headers trailers = given != nullptr ? *given : Headers();
    if (caller != nullptr) trailers = caller->trailers();
    queue_whole(trailers);
    upload_ = Pump(nullptr, *upstream_, {});
  } else {
    upstream_->begin_request(*request_.head, reuse_);
    upstream_->write(request_.body);
    caller->invite_body();
    // The body has often arrived during the question, and can leave with the head.
    caller->allow_large_reads(false);
    caller->receive(Poll::always);
    upload_ = Pump(caller, *upstream_, caller->memory().account());
  }
  upload_.run();
  last_upload_ = Instant();
}

void Exchange::queue_whole(const Headers& trailers) {
  if (trailers.empty()) {
    upstream_->begin_request(*request_.head, reuse_);
  } else {
    // In HTTP/1.1, only chunks can be followed by trailers.
    RequestHead unmeasured = *request_.head;
    unmeasured.body = {std::nullopt, true};
    upstream_->begin_request(unmeasured, reuse_);
  }
  upstream_->write(request_.body);
  upstream_->end_body(trailers);
}

net::Task<std::optional<Failure>> Exchange::await_response() {
  std::optional<Failure> failure;
  if (!upstream_) failure = co_await start_on_new_connection();
  while (!failure) {
    const Instant now = support::now();
    const Instant recheck_due =
        request_.recheck != nullptr ? request_.recheck->due : Instant::max();
    if (now >= recheck_due) {
      const bool allowed = co_await request_.recheck->passes();
      if (!allowed) failure.emplace(Kind::ended_by_recheck, "a recheck ended it");
      continue;
    }
    // If the server has stopped reading, it may still have answered.
    const Pump::State upload = upload_.run();
    if (request_.caller != nullptr && request_.caller->was_cancelled()) {
      failure.emplace(Kind::cancelled, "the caller cancelled it");
    } else if (upload == Pump::State::sender_failed) {
      const std::string_view objection = request_.caller->objection();
      failure.emplace(Kind::callers_body_broken,
                      objection.empty() ? broken_body.detail : objection);
    } else if (read_head(failure) == Progress::complete) {
      co_return std::nullopt;
    } else if (failure && may_resend(*failure)) {
      // On a new connection, since the other idle ones may be as dead.
      sent_earlier_ = may_have_arrived();
      has_resent_ = true;
      failure = co_await start_on_new_connection();
    } else if (!failure) {
      const Instant deadline = head_deadline(upload, now);
      if (now < deadline && !net::Loop::current().finishing()) {
        const Instant next_look = std::min(deadline, recheck_due);
        co_await waiter_.until(next_look);
      } else if (!take_last_look()) {
        failure = timeout_of(upload);
      }
    }
  }
  failure->may_have_arrived = may_have_arrived();
  discard();
  co_return failure;
}

Progress Exchange::read_head(std::optional<Failure>& failure) {
  while (!failure) {
    const Progress progress = upstream_->next_head(response_);
    if (progress == Progress::complete) {
      failure = accept_head();
      if (!failure && (response_.status >= 200 || response_.status == 101)) return progress;
      continue;
    }
    const Status status =
        progress == Progress::invalid ? Status::failed : upstream_->receive(Poll::if_ready);
    if (status == Status::blocked) return Progress::incomplete;
    if (status != Status::done) failure = upstream_->failure();
  }
  return Progress::invalid;
}

std::optional<Failure> Exchange::accept_head() {
  if (response_.status == 101) {
    if (request_.head->websocket && response_.websocket) return std::nullopt;
    return Failure(Kind::malformed, "it switched to a protocol that was not offered");
  }
  if (response_.status >= 200 || request_.caller == nullptr) return std::nullopt;
  if (++interim_responses_ > most_interim_responses)
    return Failure(Kind::malformed, "it sent too many interim responses");
  request_.caller->send_interim(response_);
  return std::nullopt;
}

Instant Exchange::head_deadline(Pump::State upload, Instant now) {
  const std::uint64_t sent = upstream_->bytes_sent();
  if (std::exchange(sent_at_last_upload_, sent) != sent || last_upload_ == Instant())
    last_upload_ = now;
  Duration patience = timeouts_.response;
  if (Downstream* caller = request_.caller) {
    caller->flush();
    if (upload == Pump::State::awaiting_sender) {
      // A stream can be silent for hours. Its connection is pinged instead.
      if (is_rpc_stream_over_http2(caller->head())) return deadline_;
      patience = caller->idle_timeout();
    }
  }
  return std::min(deadline_, last_upload_ + patience);
}

Failure Exchange::timeout_of(Pump::State upload) {
  if (upload == Pump::State::awaiting_sender) return {Kind::callers_body_slow, slow_body.detail};
  return {Kind::timeout, "no response came in time"};
}

// Reads what the kernel holds, so that a loop which was busy does not blame the server.
bool Exchange::take_last_look() {
  return ++last_looks_ <= most_last_looks && upstream_->receive(Poll::always) != Status::blocked;
}

// The server closed an idle connection as it was being reused. That is not its failure.
bool Exchange::may_resend(const Failure& failure) const {
  if (has_resent_ || reuse_ == Reuse::never || support::now() >= request_.not_after) return false;
  if (upstream_->was_refused()) return has_whole_body_;
  return reuse_ == Reuse::freely && upstream_->is_reused() && failure.kind == Kind::unreachable &&
         upstream_->bytes_received() == received_before_;
}

bool Exchange::may_have_arrived() const {
  return sent_earlier_ ||
         (upstream_ && upstream_->bytes_sent() != sent_before_ && !upstream_->was_refused());
}

Progress Exchange::take_body(std::string& into) {
  for (std::string_view piece; !(piece = upstream_->next_piece()).empty();) into += piece;
  return upstream_->body_progress();
}

net::Task<Progress> Exchange::read_body(std::string& into) {
  const std::size_t size_before = into.size();
  const Instant deadline = std::min(deadline_, support::now() + timeouts_.response);
  for (;;) {
    const Progress progress = take_body(into);
    if (progress != Progress::incomplete || into.size() != size_before) co_return progress;
    upload_.run();
    const Status status = upstream_->receive(Poll::if_ready);
    if (status == Status::failed) co_return Progress::invalid;
    if (status != Status::blocked) continue;
    const bool in_time = co_await waiter_.until(deadline);
    body_timed_out_ = !in_time && !take_last_look();
    if (body_timed_out_) co_return Progress::invalid;
  }
}

Failure Exchange::body_failure() const {
  Failure failure =
      body_timed_out_ ? Failure(Kind::timeout, "no response came in time") : upstream_->failure();
  failure.may_have_arrived = true;
  return failure;
}

void Exchange::discard() {
  if (upstream_) pool_.discard(std::move(upstream_));
}

void Exchange::finish() {
  if (upload_.run() == Pump::State::finished) pool_.give_back(std::move(upstream_));
}

}  // namespace holdfast::http
