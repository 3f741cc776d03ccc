#pragma once

#include "proxy/decision/live_request.hpp"

namespace holdfast::decision {

std::shared_ptr<const rules::Arrival> arrival_of(const LiveRequest& live);

}  // namespace holdfast::decision
