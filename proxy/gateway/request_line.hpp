#pragma once

#include <optional>

#include "proxy/decision/live_request.hpp"

namespace holdfast::gateway {

/// Gives the request its method and its canonical target, and the outgoing head the same.
std::optional<rules::Rejection> read_request_line(decision::LiveRequest& live,
                                                  const decision::Settings& settings);

}  // namespace holdfast::gateway
