#pragma once

#include "proxy/decision/live_request.hpp"

namespace holdfast::decision {

/// Sets the digests by which a repeat is known: of the body and, where that is needed, of what the
/// request means. A client library builds each retry anew, with another multipart boundary, other
/// spacing or another order of keys, and the second digest stays the same. Needs the whole body.
/// False if there is no memory for it.
[[nodiscard]] bool digest_contents(LiveRequest& live);

}  // namespace holdfast::decision
