#pragma once

#include <cstddef>

/// Each request uses coroutine frames and read buffers that are too large for malloc's own
/// per-thread cache. A thread keeps a bounded number of them, and hands out the warmest first.
namespace holdfast::io {

void* take_block(std::size_t size);
/// `size` must be the one that it was taken with.
void recycle_block(void* block, std::size_t size) noexcept;

}  // namespace holdfast::io
