#pragma once

#include "proxy/http1/server.hpp"
#include "proxy/http1/stream_channel.hpp"

namespace holdfast::http1 {

/// One request on a session, and its response.
class ServerExchange final : public StreamChannel<http::Downstream, true> {
 public:
  explicit ServerExchange(http::Session& session);

  /// Done once there is a head or a problem to respond to.
  net::Status read_head();
  /// Refuses the request, whatever has arrived of it.
  void refuse(http::ProtocolError problem) { set_request({}, problem); }

  [[nodiscard]] AfterResponse after_response() const {
    return has_sent_body() ? after_response_ : AfterResponse::abandon;
  }

  [[nodiscard]] const net::Socket* socket() const override { return &session_.stream.socket; }
  void invite_body() override;
  void send_interim(const http::ResponseHead& response) override;
  void abort_response() override;
  net::Status check_caller() override;

 private:
  std::optional<http::ProtocolError> charge_connection_to(std::uint64_t caller) override;
  void queue_response(const http::Response& response) override;
  void queue_response_head(const http::ResponseHead& response) override;
  void queue_start(int status, std::string_view reason, const http::Headers& headers,
                   std::size_t body_size);
  void end_head(bool could_keep);
  void skip_body_already_sent();
  bool charge_for_input();

  http::Session& session_;
  support::FairQuota::Share connection_;
  support::FairQuota::Share request_;
  support::FairQuota::Share partial_head_;
  AfterResponse after_response_ = AfterResponse::close;
  bool has_invited_body_ = false;
  bool response_ends_by_closing_ = false;
};

}  // namespace holdfast::http1
