#pragma once

#include <string>

#include "formats/endpoint.hpp"
#include "proxy/net/tls.hpp"
#include "proxy/support/reloader.hpp"

namespace holdfast::http {

/// A server that Holdfast calls, with its credentials loaded. Copies share them.
struct Origin {
  formats::Url url;
  /// The name that the server's certificate must have.
  std::string tls_name;
  /// Null without TLS.
  support::Reloading<net::TlsContext> tls;
  /// Null without a bearer token.
  support::Reloading<std::string> token;
};

Origin load_origin(const formats::Endpoint& endpoint, support::Reloader& reloader,
                   formats::Problems& problems);

support::Reloading<net::TlsContext> load_tls(const formats::ClientTls& settings,
                                             support::Reloader& reloader,
                                             formats::Problems& problems);
support::Reloading<net::TlsContext> load_tls(const net::ServerTls& settings,
                                             support::Reloader& reloader,
                                             formats::Problems& problems);

}  // namespace holdfast::http
