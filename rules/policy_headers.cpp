#include "rules/policy_headers.hpp"

#include <fmt/core.h>

#include "formats/header_names.hpp"
#include "formats/problems.hpp"
#include "formats/units.hpp"

namespace holdfast::rules {
namespace {

/// They say where a request goes, or how its body is framed and read.
constexpr auto structural = std::to_array<std::string_view>(
    {"host", "content-length", "transfer-encoding", "connection", "proxy-connection", "keep-alive",
     "te", "trailer", "upgrade", "expect", "content-type", "content-encoding"});

constexpr std::size_t most_bytes = 32 * kibibyte;

bool can_be_sent(const json::Value& value) {
  return value.is(json::Kind::string) &&
         (value.text.empty() || text::survives_as_header(value.text));
}

}  // namespace

std::string parse_policy_header(const std::string& written) {
  if (!text::is_token(written))
    throw formats::BadValue(fmt::format("'{}' is not a header's name", written));
  if (http::is_reserved(written) || http::folds_to_any(written, structural) ||
      http::folds_to_any(written, http::method_overrides) ||
      http::folds_to_any(written, http::routing_overrides)) {
    throw formats::BadValue(fmt::format(
        "a policy cannot set {}, which is Holdfast's own or changes what the request is", written));
  }
  return http::folded(written);
}

std::optional<std::vector<Capture>> read_policy_headers(const json::Value& headers,
                                                        std::span<const std::string> listed) {
  std::vector<Capture> fields;
  if (listed.empty() || !headers.is_set()) return fields;
  if (!headers.is(json::Kind::object)) return std::nullopt;
  std::size_t bytes = 0;
  for (const json::Value& header : headers.children) {
    if (!http::folds_to_any(header.key, listed)) continue;
    const bool is_list = header.is(json::Kind::array);
    for (const json::Value& value : is_list ? std::span(header.children) : std::span(&header, 1)) {
      bytes += header.key.size() + value.text.size();
      if (!text::is_token(header.key) || !can_be_sent(value) || bytes > most_bytes)
        return std::nullopt;
      fields.push_back({header.key, value.text});
    }
  }
  return fields;
}

}  // namespace holdfast::rules
