#pragma once

#include <functional>
#include <initializer_list>

#include "proxy/net/loop.hpp"

namespace holdfast::net {

/// Has a loop call `handler` for each of these signals, until it finishes. Afterwards they are
/// ignored, so that a late one cannot cut short the last flush of evidence. Call it once, with a
/// loop that is never destroyed.
void handle_signals(Loop& loop, std::initializer_list<int> numbers,
                    std::function<void(int)> handler);

/// A closed pipe, a closed TLS peer or a file size limit must fail one write, not the process.
void ignore_write_signals();

}  // namespace holdfast::net
