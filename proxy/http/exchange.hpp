#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proxy/http/body_reader.hpp"
#include "proxy/http/connection.hpp"
#include "proxy/http/head.hpp"
#include "proxy/http/head_reader.hpp"
#include "proxy/io/allowance.hpp"

namespace holdfast::http {

struct ServerLimits {
  HeadLimits head;
  Duration head_timeout = std::chrono::seconds(10);
  /// Between requests, and also for a body or stream that has stopped moving.
  Duration idle_timeout = std::chrono::seconds(75);
};

struct Peer {
  /// Nothing on a unix socket.
  std::optional<io::Ip> ip;
  std::string ip_text;
  bool uses_tls = false;
  std::optional<io::PeerCertificate> certificate;
};

/// A caller's connection, for as long as it is open.
struct Session {
  Session(io::Descriptor descriptor, const ServerLimits& server_limits, const bool& server_draining)
      : connection(std::move(descriptor), waiter),
        limits(server_limits),
        draining(server_draining) {}

  io::Waiter waiter;
  Connection connection;
  Peer peer;
  const ServerLimits& limits;
  const bool& draining;
};

struct Response {
  int status = 200;
  /// Whole header lines.
  std::string headers;
  std::string body;
};

/// One request and its response.
class Exchange {
 public:
  /// What becomes of the connection afterwards.
  enum class Sequel : std::uint8_t { abandon, close, keep };

  explicit Exchange(Session& session) : session_(session) {}

  /// False if the caller left before sending a whole head.
  io::Task<bool> read_head();

  /// Refuses the request whatever its head says.
  void set_problem(Unacceptable problem) { problem_ = problem; }

  /// If set, the head may be empty, and the only thing left to do is to respond.
  [[nodiscard]] const std::optional<Unacceptable>& problem() const { return problem_; }
  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const Peer& peer() const { return session_.peer; }
  [[nodiscard]] io::Waiter& waiter() const { return session_.waiter; }

  /// Reads the whole body into `body()`, charging it to `memory` as it arrives.
  io::Task<std::optional<Unacceptable>> read_body(std::size_t limit, io::Allowance::Share& memory);
  [[nodiscard]] const std::string& body() const { return body_; }

  io::Task<> respond(Response response);

  [[nodiscard]] Sequel sequel() const { return sequel_; }

 private:
  friend class Passing;
  friend class Relay;

  /// Queues `100 Continue` if the caller is waiting for it.
  void invite_body();
  void skip_body_already_sent();
  void append_status_line(int status, std::string_view reason);

  /// Appends the `Connection` field. Returns what may follow once the response is sent.
  Sequel append_connection_field(bool could_keep);

  Session& session_;
  Head head_;
  std::optional<Unacceptable> problem_;
  BodyReader unread_body_;
  std::string body_;
  bool body_is_buffered_ = false;
  Sequel sequel_ = Sequel::abandon;
};

inline constexpr Unacceptable broken_body{400,
                                          "The body is cut short, or its chunks are not valid."};
inline constexpr Unacceptable slow_body{408, "The body did not arrive within limits.idle_timeout."};

}  // namespace holdfast::http
