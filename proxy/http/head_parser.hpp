#pragma once

#include <optional>

#include "proxy/http/head_reader.hpp"

namespace holdfast::http {

/// Fills in `head` from its `bytes`, which are `lines` lines that each end in CRLF, the last of
/// them empty.
std::optional<Unacceptable> parse_head(HeadReader::Of kind, std::size_t lines, Head& head);

}  // namespace holdfast::http
