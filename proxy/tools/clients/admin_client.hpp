#pragma once

#include <string>

#include "formats/json.hpp"
#include "proxy/http/client.hpp"

namespace holdfast::clients {

/// How to reach the admin port, as the command line gives it. Empty means not given.
struct Connection {
  std::string url = "http://127.0.0.1:9090";
  std::string token_file;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
};

/// A refusal by the API.
class Refused : public std::runtime_error {
 public:
  Refused(const std::string& message, std::string problem)
      : std::runtime_error(message), problem_(std::make_shared<std::string>(std::move(problem))) {}
  /// The problem details, as JSON.
  [[nodiscard]] const std::string& problem() const { return *problem_; }

 private:
  std::shared_ptr<const std::string> problem_;
};

/// Calls the admin API, and blocks. Each call has its own connection, so none is ever resent.
class AdminClient {
 public:
  /// All of these throw std::runtime_error, with a message for the user.
  explicit AdminClient(const Connection& connection);
  /// An answer without the member `expected` is some other service's.
  [[nodiscard]] json::Value get(std::string_view target, std::string_view expected) const {
    return call("GET", target, "", expected);
  }
  [[nodiscard]] json::Value post(std::string_view target, std::string_view body,
                                 std::string_view expected) const {
    return call("POST", target, body, expected);
  }

  /// Returns only if the readiness probe passes.
  void require_ready() const;

  /// Which service answered last, and where.
  [[nodiscard]] std::string whereabouts() const;

 private:
  [[nodiscard]] http::Reply send(std::string_view method, std::string_view target,
                                 std::string_view body) const;
  [[nodiscard]] json::Value call(std::string_view method, std::string_view target,
                                 std::string_view body, std::string_view expected) const;

  http::Origin origin_;
  mutable std::string service_;
};

}  // namespace holdfast::clients
