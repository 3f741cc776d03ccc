#pragma once

#include "proxy/io/address.hpp"
#include "proxy/io/descriptor.hpp"

namespace holdfast::io {

/// A listening socket and the address it really got.
struct Listener {
  Descriptor descriptor;
  Address address;
};

/// Returns the address that the socket really got. Throws std::system_error with `action`.
Address bind_to(const Descriptor& socket, const Address& address, const std::string& action);

/// Throws std::system_error, which says what the socket was for.
Listener listen_on(const Address& address, std::string_view purpose);

}  // namespace holdfast::io
