#pragma once

#include "proxy/admin/call.hpp"

namespace holdfast::admin {

/// `/v1/status`, as of the last look at the store. It is served even while the store is down.
net::Task<Answer> show_status(Call& call);

}  // namespace holdfast::admin
