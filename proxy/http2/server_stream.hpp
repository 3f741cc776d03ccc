#pragma once

#include "proxy/http/session.hpp"
#include "proxy/http2/request_reader.hpp"
#include "proxy/http2/stream.hpp"

namespace holdfast::http2 {

/// A base class, so that the waiter exists before the stream that uses it.
struct OwnWaiter {
  net::Waiter own_waiter;
};

/// One request from a caller, and its response.
class ServerStream final : OwnWaiter, public StreamChannel<http::Downstream> {
 public:
  /// `busy` is the connection's part of the quota for those with a request in progress.
  ServerStream(Connection& owner, http::Session& session, support::FairQuota::Share& busy);

  [[nodiscard]] bool has_head() const { return has_head_; }
  /// Whether it ended before it was whole, or was cancelled.
  [[nodiscard]] bool is_void() const {
    return closed() && (was_cancelled_ || !incoming().has_ended);
  }
  [[nodiscard]] bool is_closed() const { return closed().has_value(); }
  [[nodiscard]] std::size_t head_size() const { return budget_.bytes(); }
  void note_cancelled() { was_cancelled_ = true; }

  /// Gives it to `handler`, unless it is reset first.
  net::Task<> serve(const http::Handler& handler);

  /// Gives a caller that is still sending a moment to read its response.
  net::Task<> linger();

  void on_head_begun() override { budget_ = FieldBudget(session_.limits.head); }
  bool on_field(std::string_view name, std::string_view value) override;
  void on_head_ended(bool ends_stream) override;

  [[nodiscard]] const net::Socket* socket() const override { return &session_.stream.socket; }
  void invite_body() override;
  void send_interim(const http::ResponseHead& response) override;
  void abort_response() override { reset(NGHTTP2_INTERNAL_ERROR); }
  net::Status check_caller() override {
    return closed() ? net::Status::failed : net::Status::blocked;
  }
  [[nodiscard]] bool was_cancelled() const override { return was_cancelled_; }

 private:
  void wake() override;
  std::optional<http::ProtocolError> charge_connection_to(std::uint64_t caller) override;
  void queue_response(const http::Response& response) override;
  void queue_response_head(const http::ResponseHead& response) override;
  void queue_head(int status, const http::Headers& headers, http::BodyHint body);

  http::Session& session_;
  support::FairQuota::Share& busy_;
  support::FairQuota::Share request_;
  FieldBudget budget_;
  RequestReader reader_;
  bool has_head_ = false;
  bool has_task_ = false;
  bool was_cancelled_ = false;
};

}  // namespace holdfast::http2
