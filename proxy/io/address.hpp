#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast::io {

/// An IPv4 or IPv6 address. IPv4 is held in its IPv6-mapped form, so each address has one value.
struct Ip {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<Ip> parse(std::string_view written);
  [[nodiscard]] bool is_v4() const;
  [[nodiscard]] std::string to_string() const;
};

/// A CIDR range, or the peers of a unix socket.
class Network {
 public:
  /// Reads `10.0.0.0/8`, `::1` or `unix`. Throws BadValue.
  static Network parse(std::string_view written);

  /// A peer with no IP is on a unix socket.
  [[nodiscard]] bool contains(const std::optional<Ip>& peer) const;

 private:
  std::optional<Ip> base_;
  std::size_t prefix_bits_ = 0;
};

bool any_contains(const std::vector<Network>& networks, const std::optional<Ip>& peer);

/// The address of a TCP or unix socket.
class Address {
 public:
  Address() = default;
  Address(const sockaddr* raw, std::size_t size);
  Address(const Ip& ip, std::uint16_t port);
  static Address of_unix_socket(const std::string& path);

  /// Reads `127.0.0.1:8080`, `[::]:8080`, `localhost:8080` or `unix:/path`. Throws BadValue.
  static Address parse_listen(std::string_view written);

  [[nodiscard]] const sockaddr* raw() const;
  [[nodiscard]] socklen_t size() const { return size_; }
  [[nodiscard]] int family() const { return storage_.ss_family; }
  [[nodiscard]] std::optional<Ip> ip() const;
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] std::string socket_path() const;
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Address& other) const;

 private:
  template <class Family>
  Family as() const;

  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace holdfast::io
