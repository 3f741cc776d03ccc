#include "proxy/io/listener.hpp"

#include <netinet/in.h>

#include <filesystem>

#include "proxy/io/socket.hpp"

namespace holdfast::io {
namespace {

/// A killed process leaves its socket file behind. One that still answers is not ours to remove.
void remove_if_abandoned(const Address& address) {
  std::error_code ignored;
  if (!std::filesystem::is_socket(address.socket_path(), ignored)) return;
  const Descriptor probe = open_socket(AF_UNIX);
  if (::connect(probe.get(), address.raw(), address.size()) != 0 && errno == ECONNREFUSED) {
    std::filesystem::remove(address.socket_path(), ignored);
  }
}

}  // namespace

Address bind_to(const Descriptor& socket, const Address& address, const std::string& action) {
  sockaddr_storage storage{};
  auto* bound = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (::bind(socket.get(), address.raw(), address.size()) != 0 ||
      ::getsockname(socket.get(), bound, &size) != 0)
    throw_errno(action);
  return {bound, size};
}

Listener listen_on(const Address& address, std::string_view purpose) {
  const std::string action =
      "cannot listen for " + std::string(purpose) + " on " + address.to_string();
  Descriptor socket = open_socket(address.family());
  if (!socket) throw_errno(action);
  const int on = 1;
  const int off = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address.family() == AF_INET6) {
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  if (address.family() == AF_UNIX) remove_if_abandoned(address);

  const Address bound = bind_to(socket, address, action);
  if (::listen(socket.get(), SOMAXCONN) != 0) throw_errno(action);
  return {std::move(socket), bound};
}

}  // namespace holdfast::io
