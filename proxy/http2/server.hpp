#pragma once

#include "proxy/http/session.hpp"

namespace holdfast::http2 {

/// Serves HTTP/2 on a caller's connection until that ends, and each of its requests has.
net::Task<> serve(http::Session& session, const http::Handler& handler);

}  // namespace holdfast::http2
