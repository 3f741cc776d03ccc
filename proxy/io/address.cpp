#include "proxy/io/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/un.h>

#include <bit>
#include <cstring>

#include "formats/endpoint.hpp"
#include "formats/text.hpp"

namespace holdfast::io {
namespace {

using formats::BadValue;

constexpr std::array<std::uint8_t, 12> v4_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

Ip mapped(const in_addr& v4) {
  Ip ip;
  std::ranges::copy(v4_prefix, ip.bytes.begin());
  std::memcpy(&ip.bytes[v4_prefix.size()], &v4, sizeof v4);
  return ip;
}

template <class Family>
Address address_of(const Family& raw) {
  return {reinterpret_cast<const sockaddr*>(&raw), sizeof raw};
}

}  // namespace

std::optional<Ip> Ip::parse(std::string_view written) {
  const std::string terminated(written);
  if (in_addr v4{}; inet_pton(AF_INET, terminated.c_str(), &v4) == 1) return mapped(v4);
  if (Ip v6; inet_pton(AF_INET6, terminated.c_str(), v6.bytes.data()) == 1) return v6;
  return std::nullopt;
}

bool Ip::is_v4() const {
  return std::equal(v4_prefix.begin(), v4_prefix.end(), bytes.begin());
}

std::string Ip::to_string() const {
  std::array<char, INET6_ADDRSTRLEN> written{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes.at(is_v4() ? v4_prefix.size() : 0),
                   written.data(), written.size());
}

Network Network::parse(std::string_view written) {
  Network network;
  if (text::equal_ignoring_case(written, "unix")) return network;
  std::string_view length = written;
  const std::string_view base = text::take_until(length, '/');
  const std::size_t width = base.find(':') == std::string_view::npos ? 32 : 128;
  const auto bits = base.size() == written.size() ? width : text::to_number<std::size_t>(length);
  network.base_ = Ip::parse(base);
  if (!network.base_ || !bits || *bits > width) {
    throw BadValue(fmt::format(
        "'{}' is not a network; write one like 10.0.0.0/8, 127.0.0.1, ::1 or unix", written));
  }
  network.prefix_bits_ = 128 - width + *bits;
  return network;
}

bool Network::contains(const std::optional<Ip>& peer) const {
  if (!base_ || !peer) return !base_ && !peer;
  if (base_->is_v4() != peer->is_v4()) return false;
  for (std::size_t bit = 0; bit < prefix_bits_; bit += 8) {
    const unsigned differing = base_->bytes.at(bit / 8) ^ peer->bytes.at(bit / 8);
    if (differing >> (8 - std::min<std::size_t>(8, prefix_bits_ - bit)) != 0) return false;
  }
  return true;
}

bool any_contains(const std::vector<Network>& networks, const std::optional<Ip>& peer) {
  return std::ranges::any_of(networks,
                             [&](const Network& network) { return network.contains(peer); });
}

Address::Address(const sockaddr* raw, std::size_t size) : size_(static_cast<socklen_t>(size)) {
  std::memcpy(&storage_, raw, size);
}

Address::Address(const Ip& ip, std::uint16_t port) {
  if (ip.is_v4()) {
    sockaddr_in v4{};
    v4.sin_family = AF_INET;
    v4.sin_port = htons(port);
    std::memcpy(&v4.sin_addr, &ip.bytes[v4_prefix.size()], sizeof v4.sin_addr);
    *this = address_of(v4);
  } else {
    sockaddr_in6 v6{};
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(port);
    std::memcpy(&v6.sin6_addr, ip.bytes.data(), sizeof v6.sin6_addr);
    *this = address_of(v6);
  }
}

Address Address::of_unix_socket(const std::string& path) {
  sockaddr_un raw{};
  raw.sun_family = AF_UNIX;
  path.copy(std::data(raw.sun_path), sizeof raw.sun_path - 1);
  return address_of(raw);
}

Address Address::parse_listen(std::string_view written) {
  if (const auto path = formats::parse_socket_path(written)) return of_unix_socket(*path);
  if (const auto place = formats::parse_host_port(written); place && place->port) {
    const bool local = text::equal_ignoring_case(place->host, "localhost");
    if (const auto ip = Ip::parse(local ? "127.0.0.1" : place->host)) return {*ip, *place->port};
  }
  throw BadValue(fmt::format(
      "'{}' is not an address to listen on; write one like 127.0.0.1:8080, \"[::]:8080\" or "
      "unix:/run/holdfast.sock",
      written));
}

template <class Family>
Family Address::as() const {
  Family raw{};
  std::memcpy(&raw, &storage_, sizeof raw);
  return raw;
}

const sockaddr* Address::raw() const {
  return reinterpret_cast<const sockaddr*>(&storage_);
}

std::optional<Ip> Address::ip() const {
  if (family() == AF_INET) return mapped(as<sockaddr_in>().sin_addr);
  if (family() != AF_INET6) return std::nullopt;
  return Ip{std::bit_cast<decltype(Ip::bytes)>(as<sockaddr_in6>().sin6_addr)};
}

std::uint16_t Address::port() const {
  if (family() == AF_UNIX) return 0;
  return ntohs(family() == AF_INET ? as<sockaddr_in>().sin_port : as<sockaddr_in6>().sin6_port);
}

std::string Address::socket_path() const {
  if (family() != AF_UNIX) return {};
  const auto raw = as<sockaddr_un>();
  return std::data(raw.sun_path);
}

std::string Address::to_string() const {
  const std::optional<Ip> host = ip();
  if (!host) return "unix:" + socket_path();
  if (host->is_v4()) return fmt::format("{}:{}", host->to_string(), port());
  return fmt::format("[{}]:{}", host->to_string(), port());
}

bool Address::operator==(const Address& other) const {
  return size_ == other.size_ && std::memcmp(raw(), other.raw(), size_) == 0;
}

}  // namespace holdfast::io
