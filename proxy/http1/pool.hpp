#pragma once

#include <memory>

#include "proxy/http/upstream.hpp"

namespace holdfast::http1 {

/// Keep-alive connections to `origin`, for one loop.
std::unique_ptr<http::Pool> make_pool(http::Origin origin);

}  // namespace holdfast::http1
