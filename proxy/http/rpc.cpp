#include "proxy/http/rpc.hpp"

#include <optional>

#include "formats/text.hpp"

namespace holdfast::http {
namespace {

using namespace std::chrono_literals;
using Nanoseconds = std::chrono::nanoseconds;

constexpr std::string_view grpc_timeout = "grpc-timeout";
constexpr std::string_view connect_timeout = "connect-timeout-ms";

constexpr std::int64_t largest_count = 99'999'999;
constexpr auto units = std::to_array<std::pair<char, Nanoseconds>>(
    {{'n', 1ns}, {'u', 1us}, {'m', 1ms}, {'S', 1s}, {'M', 1min}, {'H', 1h}});

/// Nothing for one that is invalid, or too long to count. Either is left to the service.
std::optional<Nanoseconds> read_timeout(std::string_view digits, Nanoseconds unit) {
  const auto count = text::to_number<std::int64_t>(digits);
  if (!count || *count < 0 || *count > Nanoseconds::max() / unit) return std::nullopt;
  return *count * unit;
}

std::optional<Nanoseconds> read_grpc_timeout(std::string_view written) {
  for (const auto& [letter, unit] : units) {
    if (written.ends_with(letter)) return read_timeout(written.substr(0, written.size() - 1), unit);
  }
  return std::nullopt;
}

std::string as_grpc_timeout(Nanoseconds time) {
  const auto* finest = std::ranges::find_if(
      units, [&](const auto& unit) { return time / unit.second <= largest_count; });
  return std::to_string(time / finest->second) + finest->first;
}

}  // namespace

Rpc rpc_of(const Headers& headers) {
  const std::string_view type = headers["content-type"];
  const auto is = [&](std::string_view base) {
    return text::equal_ignoring_case(type.substr(0, base.size()), base) &&
           (type.size() == base.size() || type[base.size()] == '+' || type[base.size()] == ';');
  };
  if (is("application/grpc")) return Rpc::grpc;
  if (is("application/grpc-web")) return Rpc::grpc_web;
  if (is("application/grpc-web-text")) return Rpc::grpc_web_text;
  return is("application/connect") ? Rpc::connect_stream : Rpc::none;
}

bool is_rpc_stream_over_http2(const RequestHead& request) {
  if (request.version != Version::http_2) return false;
  const Rpc kind = rpc_of(request.headers);
  return kind == Rpc::grpc || kind == Rpc::connect_stream;
}

bool spend_timeout(const Headers& sent, Nanoseconds spent, Headers& outgoing) {
  bool has_time = true;
  for (const auto [name, value] : sent) {
    const bool is_grpc = text::equal_ignoring_case(name, grpc_timeout);
    if (!is_grpc && !text::equal_ignoring_case(name, connect_timeout)) continue;
    const std::optional<Nanoseconds> whole =
        is_grpc ? read_grpc_timeout(value) : read_timeout(value, 1ms);
    if (!whole) continue;
    const Nanoseconds left = std::max(*whole - spent, 0ns);
    has_time = has_time && left > 0ns;
    outgoing.remove(name);
    outgoing.add(name, is_grpc ? as_grpc_timeout(left)
                               : std::to_string(std::chrono::ceil<Duration>(left).count()));
  }
  return has_time;
}

void forget_attempt(Headers& headers) {
  for (const std::string_view name :
       {grpc_timeout, connect_timeout, std::string_view("grpc-previous-rpc-attempts")})
    headers.remove(name);
}

}  // namespace holdfast::http
