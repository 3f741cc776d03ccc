#pragma once

#include "proxy/http1/server.hpp"
#include "proxy/http1/stream_channel.hpp"

namespace holdfast::http1 {

/// A caller's connection, for as long as it is open.
struct Session {
  Session(net::ConnectionTable::Slot&& place, const ServerLimits& server_limits,
          support::FairQuota& server_memory, const bool& server_draining)
      : slot(std::move(place)),
        limits(server_limits),
        memory(server_memory),
        draining(server_draining) {}

  net::Waiter waiter;
  net::Stream stream{waiter};
  /// After the stream, so that it goes first.
  net::ConnectionTable::Slot slot;
  http::Peer peer;
  const ServerLimits& limits;
  support::FairQuota& memory;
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

  [[nodiscard]] const net::Socket* socket() const override { return &session_.stream.socket; }
  void invite_body() override;
  void send_interim(const http::ResponseHead& response) override;
  void abort_response() override;
  net::Status check_caller() override;

 private:
  bool charge_connection_to(std::uint64_t caller) override;
  void queue_response(const http::Response& response) override;
  void queue_response_head(const http::ResponseHead& response) override;
  void queue_start(int status, std::string_view reason, const http::Headers& headers,
                   std::size_t body_size);
  void end_head(bool could_keep);
  void skip_body_already_sent();
  bool charge_for_input();

  Session& session_;
  support::FairQuota::Share connection_;
  support::FairQuota::Share partial_head_;
  AfterResponse after_response_ = AfterResponse::close;
  bool has_invited_body_ = false;
  bool response_ends_by_closing_ = false;
};

}  // namespace holdfast::http1
