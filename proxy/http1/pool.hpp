#pragma once

#include <memory>

#include "proxy/http/upstream.hpp"

namespace holdfast::http1 {

/// Keep-alive connections to `origin`, for one loop.
std::unique_ptr<http::Pool> make_pool(http::Origin origin);

/// The same for a name whose addresses are replicas. They take turns, and so do the `rotation` most
/// recently used connections.
std::unique_ptr<http::Pool> make_replica_pool(http::Origin origin, std::size_t rotation);

}  // namespace holdfast::http1
