#pragma once

#include <functional>

#include "proxy/gateway/context.hpp"

namespace holdfast::recovery {

/// Asks about a waiting request again, through the same decision path as a live one, and acts on
/// the answer. It has no way to grant: only the PDP's allow carries a permit.
///
/// `on_its_way` is called once the request has been sent, so that the next can follow in order.
io::Task<> reevaluate(gateway::Context& context, const store::Contents& contents,
                      const std::function<void()>& on_its_way);

}  // namespace holdfast::recovery
