#pragma once

#include <memory>

#include "proxy/http/upstream.hpp"

namespace holdfast::http1 {

/// Keep-alive connections to `origin`, for one loop.
/// The `rotation` most recently used connections take turns.
std::unique_ptr<http::Pool> make_pool(http::Origin origin, std::size_t rotation = 1);

}  // namespace holdfast::http1
