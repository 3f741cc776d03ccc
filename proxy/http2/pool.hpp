#pragma once

#include <memory>

#include "proxy/http/upstream.hpp"

namespace holdfast::http2 {

/// HTTP/2 connections to `origin`, for one loop. Without TLS it assumes that the server speaks it.
std::unique_ptr<http::Pool> make_pool(http::Origin origin);

}  // namespace holdfast::http2
