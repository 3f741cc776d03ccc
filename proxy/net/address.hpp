#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace holdfast::net {

/// Those made here are never IPv4 in its IPv6-mapped form, so each address has one value.
using Ip = boost::asio::ip::address;

std::optional<Ip> parse_ip(std::string_view written);

/// A number for the host at that address, or for all peers on a unix socket. One host can choose
/// any IPv6 address in its /64, so those count as one.
std::uint64_t host_id(const std::optional<Ip>& ip);

/// A CIDR range, or the peers of a unix socket.
class Network {
 public:
  /// Reads `10.0.0.0/8`, `::1` or `unix`. Throws BadValue.
  static Network parse(std::string_view written);

  /// A peer with no IP is on a unix socket.
  [[nodiscard]] bool contains(const std::optional<Ip>& peer) const;

 private:
  std::variant<std::monostate, boost::asio::ip::network_v4, boost::asio::ip::network_v6> range_;
};

bool any_contains(const std::vector<Network>& networks, const std::optional<Ip>& peer);

/// The address of a TCP or unix socket.
class Address {
 public:
  using Endpoint = boost::asio::generic::stream_protocol::endpoint;

  Address() = default;
  explicit Address(const Endpoint& endpoint) : endpoint_(endpoint) {}
  Address(const Ip& ip, std::uint16_t port);
  static Address of_unix_socket(const std::string& path);

  /// Reads `127.0.0.1:8080`, `[::]:8080`, `localhost:8080` or `unix:/path`. Throws BadValue.
  static Address parse_listen(std::string_view written);

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] int family() const { return endpoint_.protocol().family(); }
  [[nodiscard]] std::optional<Ip> ip() const;
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] std::string socket_path() const;
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Address& other) const = default;

 private:
  Endpoint endpoint_;
};

}  // namespace holdfast::net
