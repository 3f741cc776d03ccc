#include "rules/envoy_result.hpp"

#include <fmt/core.h>

#include "formats/header_names.hpp"
#include "rules/policy_headers.hpp"

namespace holdfast::rules {
namespace {

bool asks_for_something(const json::Value& value) {
  return !value.children.empty() || !value.text.empty();
}

std::string unsendable(std::string_view key) {
  return fmt::format("'{}' must give each name lines of text, 32KiB in all", key);
}

/// The reason, if they cannot go to the caller.
std::optional<std::string> read_response_headers(const json::Value& result, std::string_view key,
                                                 PolicyResponse& response) {
  auto headers = read_all_headers(result[key]);
  if (!headers) return unsendable(key);
  for (const Capture& header : *headers) {
    if (belongs_to_the_proxy(header.name))
      return fmt::format("'{}' has {:.80}, which only the proxy may set", key, header.name);
  }
  response.headers = std::move(*headers);
  return std::nullopt;
}

}  // namespace

EnvoyReading read_envoy_allow(const json::Value& result,
                              std::span<const std::string> policy_headers) {
  for (const std::string_view key : {"query_parameters_to_set", "query_parameters_to_remove"}) {
    if (asks_for_something(result[key]))
      return fmt::format("'{}' would send another request than the one that was authorized", key);
  }
  EnvoyEffects effects;
  auto headers = read_all_headers(result["headers"]);
  if (!headers) return unsendable("headers");
  for (const Capture& header : *headers) {
    if (!http::folds_to_any(header.name, policy_headers))
      return fmt::format("'headers' has {:.80}, which is not in the rules' policy_headers",
                         header.name);
  }
  effects.headers = std::move(*headers);

  const json::Value& unwanted = result["request_headers_to_remove"];
  if (unwanted.is_set() && !unwanted.is(json::Kind::array))
    return "'request_headers_to_remove' is not a list";
  for (const json::Value& name : unwanted.children) {
    if (!name.string() || !text::is_token(name.text) || !may_change_in_request(name.text))
      return "'request_headers_to_remove' has something that cannot be removed";
    effects.withheld_headers.push_back(http::folded(name.text));
  }

  PolicyResponse response;
  if (auto reason = read_response_headers(result, "response_headers_to_add", response))
    return std::move(*reason);
  if (!response.headers.empty())
    effects.response = std::make_shared<PolicyResponse>(std::move(response));
  return effects;
}

EnvoyReading read_envoy_denial(const json::Value& result) {
  PolicyResponse response;
  if (const json::Value& status = result["http_status"]; status.is_set()) {
    response.status = text::to_number<int>(status.text).value_or(0);
    // A caller would take any other for success, or for an outage.
    if (!status.is(json::Kind::number) || response.status < 300 || response.status > 499)
      return "a denial's 'http_status' must be from 300 to 499";
  }
  if (auto reason = read_response_headers(result, "headers", response)) return std::move(*reason);
  if (const json::Value& body = result["body"]; body.is_set()) {
    if (!body.string()) return "'body' is not text";
    response.body = body.text;
  }
  return EnvoyEffects{{}, {}, std::make_shared<PolicyResponse>(std::move(response))};
}

}  // namespace holdfast::rules
