#pragma once

#include "proxy/http/headers.hpp"

/// A stored head also holds its message's trailers, under names that no peer can send.
namespace holdfast::durable {

inline constexpr std::string_view trailer_prefix = "Holdfast-Trailer-";

inline void add_trailers(http::Headers& head, const http::Headers& trailers) {
  for (const auto [name, value] : trailers)
    head.add(std::string(trailer_prefix).append(name), value);
}

inline http::Headers take_trailers(http::Headers& head) {
  http::Headers trailers;
  for (const auto [name, value] : head) {
    if (name.starts_with(trailer_prefix)) trailers.add(name.substr(trailer_prefix.size()), value);
  }
  head.remove_if([](std::string_view name) { return name.starts_with(trailer_prefix); });
  return trailers;
}

}  // namespace holdfast::durable
