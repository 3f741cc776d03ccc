#include "proxy/net/address.hpp"

#include <fmt/core.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <cstring>

#include "formats/endpoint.hpp"
#include "formats/text.hpp"

namespace holdfast::net {
namespace {

namespace ip = boost::asio::ip;
using formats::BadValue;
using UnixEndpoint = boost::asio::local::stream_protocol::endpoint;

/// Also drops the zone of a link-local peer.
Ip unmapped(const Ip& address) {
  if (address.is_v4()) return address;
  const ip::address_v6 v6(address.to_v6().to_bytes());
  return v6.is_v4_mapped() ? Ip(ip::make_address_v4(ip::v4_mapped, v6)) : Ip(v6);
}

template <class Specific>
Specific narrowed(const Address::Endpoint& generic) {
  Specific specific;
  std::memcpy(specific.data(), generic.data(), std::min(generic.size(), specific.capacity()));
  specific.resize(generic.size());
  return specific;
}

}  // namespace

std::uint64_t host_id(const std::optional<Ip>& ip) {
  const auto digest = [](const auto& bytes, std::size_t size) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), size});
  };
  if (!ip) return std::hash<std::string_view>()("unix");
  return ip->is_v6() ? digest(ip->to_v6().to_bytes(), 8) : digest(ip->to_v4().to_bytes(), 4);
}

std::optional<Ip> parse_ip(std::string_view written) {
  // Asio would look up the interface that a zone names.
  if (written.find('%') != std::string_view::npos) return std::nullopt;
  boost::system::error_code error;
  const Ip parsed = ip::make_address(written, error);
  return error ? std::nullopt : std::optional(unmapped(parsed));
}

Network Network::parse(std::string_view written) {
  Network network;
  if (text::equal_ignoring_case(written, "unix")) return network;
  std::string_view length = written;
  const std::string_view base = text::take_until(length, '/');
  const int width = base.find(':') == std::string_view::npos ? 32 : 128;
  const auto bits = base.size() == written.size() ? width : text::to_number<int>(length);
  const std::optional<Ip> first = parse_ip(base);
  if (!first || !bits || *bits < 0 || *bits > width) {
    throw BadValue(fmt::format(
        "'{}' is not a network; write one like 10.0.0.0/8, 127.0.0.1, ::1 or unix", written));
  }
  if (first->is_v4()) {
    // A range in the IPv6-mapped form counts the 96 bits of that prefix too.
    const auto own_bits = static_cast<unsigned short>(std::max(*bits - (width - 32), 0));
    network.range_ = ip::network_v4(first->to_v4(), own_bits).canonical();
  } else {
    network.range_ = ip::network_v6(first->to_v6(), static_cast<unsigned short>(*bits)).canonical();
  }
  return network;
}

bool Network::contains(const std::optional<Ip>& peer) const {
  if (!peer) return std::holds_alternative<std::monostate>(range_);
  if (const auto* v4 = std::get_if<ip::network_v4>(&range_); v4 != nullptr && peer->is_v4())
    return ip::network_v4(peer->to_v4(), v4->prefix_length()).canonical() == *v4;
  if (const auto* v6 = std::get_if<ip::network_v6>(&range_); v6 != nullptr && peer->is_v6())
    return ip::network_v6(peer->to_v6(), v6->prefix_length()).canonical() == *v6;
  return false;
}

bool any_contains(const std::vector<Network>& networks, const std::optional<Ip>& peer) {
  return std::ranges::any_of(networks,
                             [&](const Network& network) { return network.contains(peer); });
}

Address::Address(const Ip& ip, std::uint16_t port) : endpoint_(ip::tcp::endpoint(ip, port)) {}

Address Address::of_unix_socket(const std::string& path) {
  return Address(UnixEndpoint(path));
}

Address Address::parse_listen(std::string_view written) {
  if (const auto path = formats::parse_socket_path(written)) return of_unix_socket(*path);
  if (const auto place = formats::parse_host_port(written); place && place->port) {
    const bool local = text::equal_ignoring_case(place->host, "localhost");
    if (const auto ip = parse_ip(local ? "127.0.0.1" : place->host)) return {*ip, *place->port};
  }
  throw BadValue(fmt::format(
      "'{}' is not an address to listen on; write one like 127.0.0.1:8080, \"[::]:8080\" or "
      "unix:/run/holdfast.sock",
      written));
}

std::optional<Ip> Address::ip() const {
  if (family() != AF_INET && family() != AF_INET6) return std::nullopt;
  return unmapped(narrowed<ip::tcp::endpoint>(endpoint_).address());
}

std::uint16_t Address::port() const {
  return ip() ? narrowed<ip::tcp::endpoint>(endpoint_).port() : 0;
}

std::string Address::socket_path() const {
  return family() == AF_UNIX ? narrowed<UnixEndpoint>(endpoint_).path() : "";
}

std::string Address::to_string() const {
  const std::optional<Ip> host = ip();
  if (!host) return "unix:" + socket_path();
  if (host->is_v4()) return fmt::format("{}:{}", host->to_string(), port());
  return fmt::format("[{}]:{}", host->to_string(), port());
}

}  // namespace holdfast::net
