#pragma once

#include <string>

#include "proxy/net/socket.hpp"

namespace holdfast::net {

struct Spliced {
  std::size_t read = 0;
  std::size_t written = 0;
};

/// Moves up to `most` bytes between two sockets inside the kernel, and appends to `unwritten` what
/// the receiver does not take at once. It reads nothing if either has TLS, or if anything is amiss;
/// an ordinary read then finds out what.
Spliced splice(Socket& sender, Socket& receiver, std::size_t most, std::string& unwritten);

}  // namespace holdfast::net
