#pragma once

#include "proxy/net/address.hpp"
#include "proxy/support/descriptor.hpp"

namespace holdfast::net {

/// A listening socket that belongs to no loop yet, and the address that it really got.
struct Listener {
  support::Descriptor descriptor;
  Address address;
};

/// Throws std::system_error, which says what the socket was for.
Listener listen_on(const Address& address, std::string_view purpose);

}  // namespace holdfast::net
