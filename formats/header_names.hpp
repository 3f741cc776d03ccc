#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "formats/text.hpp"

/// CGI and its heirs ignore the case of a header's name, and read `-`, `_` and `.` alike. A folded
/// name is in lower case with hyphens.
namespace holdfast::http {

constexpr char fold(char c) {
  return text::is_alphanumeric(c) ? text::lower(c) : '-';
}

inline std::string folded(std::string_view name) {
  std::string out(name);
  std::ranges::transform(out, out.begin(), fold);
  return out;
}

/// Whether an application could take `name` for `canonical`, which is folded.
constexpr bool folds_to(std::string_view name, std::string_view canonical) {
  return std::ranges::equal(name, canonical, {}, fold);
}

constexpr bool folds_to_prefix(std::string_view name, std::string_view prefix) {
  return folds_to(name.substr(0, prefix.size()), prefix);
}

constexpr bool folds_to_any(std::string_view name, const auto& canonicals) {
  return std::ranges::any_of(canonicals, [&](std::string_view one) { return folds_to(name, one); });
}

/// Frameworks take these for the method.
inline constexpr auto method_overrides = std::to_array<std::string_view>(
    {"x-http-method-override", "x-http-method", "x-method-override"});

/// These too can make a framework act on another method or URL than the one that was authorized.
/// `Proxy` becomes HTTP_PROXY under CGI.
inline constexpr auto routing_overrides = std::to_array<std::string_view>(
    {"x-original-method", "x-forwarded-method", "x-original-url", "x-original-uri", "x-rewrite-url",
     "x-override-url", "x-forwarded-uri", "x-forwarded-url", "x-forwarded-path",
     "x-http-destinationurl", "x-envoy-original-path", "x-middleware-subrequest", "proxy"});

/// Whether only Holdfast may set it.
constexpr bool is_reserved(std::string_view name) {
  return folds_to_prefix(name, "holdfast-");
}

}  // namespace holdfast::http
