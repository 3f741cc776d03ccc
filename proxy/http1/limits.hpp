#pragma once

#include "proxy/http/limits.hpp"

namespace holdfast::http1 {

using http::HeadLimits;

/// The most that one chunk's header, or all the trailers, may take.
inline constexpr std::size_t longest_chunk_framing = 16 * kibibyte;

}  // namespace holdfast::http1
