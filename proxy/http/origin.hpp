#pragma once

#include <string>

#include "formats/endpoint.hpp"
#include "proxy/io/reloader.hpp"
#include "proxy/io/tls.hpp"

namespace holdfast::http {

/// A server that Holdfast calls, with its credentials loaded. Copies share them.
struct Origin {
  formats::Url url;
  /// The name that the server's certificate must have.
  std::string tls_name;
  /// Null without TLS.
  io::Reloading<io::TlsContext> tls;
  /// Null without a bearer token.
  io::Reloading<std::string> token;
};

Origin load_origin(const formats::Endpoint& endpoint, io::Reloader& reloader,
                   formats::Problems& problems);

io::Reloading<io::TlsContext> load_tls(const formats::ClientTls& settings, io::Reloader& reloader,
                                       formats::Problems& problems);
io::Reloading<io::TlsContext> load_tls(const io::ServerTls& settings, io::Reloader& reloader,
                                       formats::Problems& problems);

}  // namespace holdfast::http
