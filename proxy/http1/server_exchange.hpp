#pragma once

#include "proxy/http1/server.hpp"
#include "proxy/http1/stream_channel.hpp"

namespace holdfast::http1 {

/// A caller's connection, for as long as it is open.
struct Session {
  Session(const ServerLimits& server_limits, const bool& server_draining)
      : limits(server_limits), draining(server_draining) {}

  net::Waiter waiter;
  net::Stream stream{waiter};
  http::Peer peer;
  const ServerLimits& limits;
  const bool& draining;
};

/// One request on a session, and its response.
class ServerExchange final : public StreamChannel<http::Downstream, true> {
 public:
  explicit ServerExchange(Session& session);

  /// Done once there is a head or a problem to respond to.
  net::Status read_head();
  /// Refuses the request, whatever has arrived of it.
  void refuse(http::ProtocolError problem) { set_request({}, problem); }

  [[nodiscard]] AfterResponse after_response() const {
    return has_sent_body() ? after_response_ : AfterResponse::abandon;
  }

  void invite_body() override;
  void send_interim(const http::ResponseHead& response) override;
  void abort_response() override;
  net::Status check_caller() override;

 private:
  void queue_response(const http::Response& response) override;
  void queue_response_head(const http::ResponseHead& response) override;
  void queue_start(int status, std::string_view reason, const http::Headers& headers,
                   std::size_t body_size);
  void end_head(bool could_keep);
  void skip_body_already_sent();

  Session& session_;
  AfterResponse after_response_ = AfterResponse::close;
  bool has_invited_body_ = false;
  bool response_ends_by_closing_ = false;
};

}  // namespace holdfast::http1
