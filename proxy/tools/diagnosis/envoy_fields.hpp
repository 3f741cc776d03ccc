#pragma once

#include "proxy/net/tls.hpp"
#include "proxy/tools/diagnosis/online.hpp"

namespace holdfast::diagnosis {

/// Adds a failed check for each field of Envoy's input that the policy reads and that this
/// deployment never sends. A rule that denies by such a field would never deny. `policies` is OPA's
/// answer to `/v1/policies`, and `target` that of `pdp.url`.
void check_envoy_fields(std::string_view policies, std::string_view target,
                        const rules::Rules& rules, const std::optional<net::ServerTls>& listener,
                        Checks& checks);

}  // namespace holdfast::diagnosis
