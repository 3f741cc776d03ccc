#include "rules/policy_headers.hpp"

#include <fmt/core.h>

#include "formats/header_names.hpp"
#include "formats/problems.hpp"
#include "formats/units.hpp"

namespace holdfast::rules {
namespace {

constexpr auto of_the_hop = std::to_array<std::string_view>(
    {"host", "content-length", "transfer-encoding", "connection", "proxy-connection", "keep-alive",
     "te", "trailer", "upgrade", "expect"});
constexpr auto of_the_body = std::to_array<std::string_view>({"content-type", "content-encoding"});

constexpr std::size_t most_bytes = 32 * kibibyte;

bool can_be_sent(const json::Value& value) {
  return value.is(json::Kind::string) &&
         (value.text.empty() || text::survives_as_header(value.text));
}

/// False if it cannot be sent, or takes the total `bytes` past the limit.
bool add_lines(const json::Value& header, std::vector<Capture>& fields, std::size_t& bytes) {
  const bool is_list = header.is(json::Kind::array);
  for (const json::Value& value : is_list ? std::span(header.children) : std::span(&header, 1)) {
    bytes += header.key.size() + value.text.size();
    if (!text::is_token(header.key) || !can_be_sent(value) || bytes > most_bytes) return false;
    fields.push_back({header.key, value.text});
  }
  return true;
}

}  // namespace

bool belongs_to_the_proxy(std::string_view header) {
  return http::is_reserved(header) || http::folds_to_any(header, of_the_hop);
}

bool may_change_in_request(std::string_view header) {
  return !belongs_to_the_proxy(header) && !http::folds_to_any(header, of_the_body);
}

std::string parse_policy_header(const std::string& written) {
  if (!text::is_token(written))
    throw formats::BadValue(fmt::format("'{}' is not a header's name", written));
  if (!may_change_in_request(written) || http::folds_to_any(written, http::method_overrides) ||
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
    if (http::folds_to_any(header.key, listed) && !add_lines(header, fields, bytes))
      return std::nullopt;
  }
  return fields;
}

std::optional<std::vector<Capture>> read_all_headers(const json::Value& headers) {
  std::vector<Capture> fields;
  if (!headers.is_set()) return fields;
  std::size_t bytes = 0;
  const bool is_list = headers.is(json::Kind::array);
  for (const json::Value& some : is_list ? std::span(headers.children) : std::span(&headers, 1)) {
    if (!some.is(json::Kind::object)) return std::nullopt;
    for (const json::Value& header : some.children) {
      if (!add_lines(header, fields, bytes)) return std::nullopt;
    }
  }
  return fields;
}

}  // namespace holdfast::rules
