#include "proxy/net/listener.hpp"

#include <filesystem>

#include "proxy/net/task.hpp"

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>

namespace holdfast::net {
namespace {

/// A killed process leaves its socket file behind. One that still answers is not ours to remove.
void remove_if_abandoned(asio::io_context& context, const Address& address) {
  std::error_code ignored;
  if (!std::filesystem::is_socket(address.socket_path(), ignored)) return;
  asio::generic::stream_protocol::socket probe(context, address.endpoint().protocol());
  // Asio's own connect would wait for as long as the other process's backlog is full.
  probe.non_blocking(true);
  if (::connect(probe.native_handle(), address.endpoint().data(),
                static_cast<socklen_t>(address.endpoint().size())) != 0 &&
      errno == ECONNREFUSED) {
    std::filesystem::remove(address.socket_path(), ignored);
  }
}

}  // namespace

Listener listen_on(const Address& address, std::string_view purpose) {
  try {
    asio::io_context context;
    asio::basic_socket_acceptor<asio::generic::stream_protocol> acceptor(
        context, address.endpoint().protocol());
    acceptor.set_option(asio::socket_base::reuse_address(true));
    if (address.family() == AF_INET6) acceptor.set_option(asio::ip::v6_only(false));
    if (address.family() == AF_UNIX) {
      remove_if_abandoned(context, address);
    } else {
      // Accepted sockets inherit this.
      acceptor.set_option(asio::ip::tcp::no_delay(true));
    }
    acceptor.bind(address.endpoint());
    acceptor.listen();
    const Address bound(acceptor.local_endpoint());
    return {support::Descriptor(acceptor.release()), bound};
  } catch (const boost::system::system_error& error) {
    throw std::system_error(
        error.code().value(), std::generic_category(),
        "cannot listen for " + std::string(purpose) + " on " + address.to_string());
  }
}

}  // namespace holdfast::net
