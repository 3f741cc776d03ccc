#include "proxy/http/head_parser.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "formats/endpoint.hpp"

namespace holdfast::http {
namespace {

using text::equal_ignoring_case;
using Objection = std::optional<Unacceptable>;

constexpr Unacceptable not_http{400, "The head is not valid HTTP."};
constexpr Unacceptable bad_character{
    400, "A header field has a character that HTTP does not allow there."};
constexpr Unacceptable unclear_length{
    400, "Content-Length and Transfer-Encoding do not give the body one clear length."};

Unacceptable bad(std::string_view detail) {
  return {400, detail};
}

/// A head may hold no control character but tabs, and the CRLF that ends each line.
bool has_stray_control(std::string_view bytes, std::size_t lines) {
  using Block = unsigned char __attribute__((vector_size(16)));
  std::size_t controls = 0;
  for (Block block; bytes.size() >= sizeof block; bytes.remove_prefix(sizeof block)) {
    std::memcpy(&block, bytes.data(), sizeof block);
    const auto found = std::bit_cast<std::array<std::uint64_t, 2>>(
        (((block < ' ') & (block != '\t')) | (block == 0x7f)) & 1);
    // The product's top byte is the sum of all the bytes.
    controls += ((found[0] + found[1]) * 0x0101'0101'0101'0101U) >> 56U;
  }
  for (const char c : bytes) controls += text::is_control(c) && c != '\t' ? 1 : 0;
  return controls != 2 * lines;
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = text::take_until(rest, '\n');
  return line.substr(0, line.size() - 1);
}

/// Reads RFC 9112's grammar with no leniency, and gathers the fields that describe only this hop.
class HeadParser {
 public:
  HeadParser(HeadReader::Of kind, Head& head)
      : is_request_(kind == HeadReader::Of::request), head_(head) {}

  Objection parse(std::size_t lines) {
    std::string_view rest(head_.bytes.data(), head_.bytes.size());
    const bool has_stray = has_stray_control(rest, lines);
    Objection objection =
        is_request_ ? read_request_line(take_line(rest)) : read_status_line(take_line(rest));
    if (!objection && has_stray)
      objection = bad("The head has a control character that HTTP does not allow.");
    for (std::string_view line; !objection && !(line = take_line(rest)).empty();)
      objection = read_field(line);
    if (objection) return objection;

    if (head_.chunked && (head_.content_length || head_.http_1_0)) {
      return bad("Transfer-Encoding cannot be used with Content-Length or with HTTP/1.0.");
    }
    if (!named_by_connection_.empty()) drop_fields_named_by_connection();
    head_.keep_alive = !closes_ && (!head_.http_1_0 || keeps_alive_);
    head_.websocket = upgrades_ && offers_websocket_ && !head_.http_1_0;
    return is_request_ ? check_request() : std::nullopt;
  }

 private:
  Objection read_version(std::string_view version) {
    head_.http_1_0 = version == "HTTP/1.0";
    if (head_.http_1_0 || version == "HTTP/1.1") return std::nullopt;
    return version.starts_with("HTTP/") ? bad("Only HTTP/1.1 and HTTP/1.0 are spoken here.")
                                        : not_http;
  }

  Objection read_request_line(std::string_view line) {
    const std::string_view method = text::take_until(line, ' ');
    target_ = text::take_until(line, ' ');
    if (!text::is_token(method) || target_.empty() || target_.find('\t') != std::string_view::npos)
      return not_http;
    head_.method = method;
    return read_version(line);
  }

  // Real servers leave out the space that should follow a status with no reason.
  Objection read_status_line(std::string_view line) {
    if (const Objection objection = read_version(text::take_until(line, ' '))) return objection;
    const std::string_view status = text::take_until(line, ' ');
    head_.status = status.size() == 3 ? text::to_number<int>(status).value_or(0) : 0;
    head_.reason = line;
    return head_.status < 100 ? Objection(bad("The status is not valid HTTP.")) : std::nullopt;
  }

  Objection read_field(std::string_view line) {
    const std::size_t colon = line.find(':');
    const std::string_view name = line.substr(0, colon);
    if (colon == std::string_view::npos || !text::is_token(name)) return bad_character;
    const std::string_view value = text::trimmed(line.substr(colon + 1));
    const auto is = [name](std::string_view known) { return equal_ignoring_case(name, known); };

    if (is("content-length")) return read_length(value);
    if (is("connection")) return read_connection(value);
    if (is("expect")) return read_expectation(value);
    if (is("transfer-encoding")) {
      if (!std::exchange(head_.chunked, true) && equal_ignoring_case(value, "chunked"))
        return std::nullopt;
      return bad("The only Transfer-Encoding accepted is a single 'chunked'.");
    }
    if (is("host")) {
      head_.host = value;
      ++hosts_;
    } else if (is("upgrade")) {
      for (const std::string_view protocol : text::list_items(value)) {
        offers_websocket_ = offers_websocket_ || equal_ignoring_case(protocol, "websocket");
      }
    } else if (!is("keep-alive") && !is("te") && !is("trailer") && !is("http2-settings") &&
               !is("proxy-connection") && !is("proxy-authenticate") && !is("proxy-authorization")) {
      head_.fields.push_back({name, value});
    }
    return std::nullopt;
  }

  Objection read_length(std::string_view value) {
    const auto length = text::to_number<std::uint64_t>(value);
    // A server may repeat itself, as long as it agrees.
    if (!length || (head_.content_length && (is_request_ || head_.content_length != length)))
      return unclear_length;
    head_.content_length = length;
    return std::nullopt;
  }

  Objection read_connection(std::string_view options) {
    while (!options.empty()) {
      const std::string_view option = text::trimmed(text::take_until(options, ','));
      if (equal_ignoring_case(option, "keep-alive")) {
        keeps_alive_ = true;
      } else if (equal_ignoring_case(option, "close")) {
        closes_ = true;
      } else if (equal_ignoring_case(option, "upgrade")) {
        upgrades_ = true;
      } else if (text::is_token(option)) {
        named_by_connection_.push_back(text::lowered(option));
      } else if (!option.empty()) {
        return bad_character;
      }
    }
    return std::nullopt;
  }

  Objection read_expectation(std::string_view value) {
    if (!is_request_ || value.empty()) return std::nullopt;
    if (!equal_ignoring_case(value, "100-continue"))
      return Unacceptable{417, "The only expectation that can be met is 100-continue."};
    head_.expects_continue = !head_.http_1_0;
    return std::nullopt;
  }

  void drop_fields_named_by_connection() {
    std::ranges::sort(named_by_connection_);
    std::erase_if(head_.fields, [&](const Field& field) {
      return std::ranges::binary_search(named_by_connection_, text::lowered(field.name));
    });
  }

  Objection check_request() {
    if (std::ranges::any_of(head_.method, [](char c) { return text::upper(c) != c; }))
      return bad("The method must be in upper case.");
    if (head_.method == "CONNECT") return bad("CONNECT is not supported.");
    if (hosts_ > 1 || (hosts_ == 0 && !head_.http_1_0))
      return bad("The request must have exactly one Host header.");
    if (head_.count("authorization") > 1) return bad("The request repeats Authorization.");
    if (head_.count("content-type") > 1) return bad("The request repeats Content-Type.");
    const bool names_host = !target_.starts_with('/') && take_host_from_target();
    if ((names_host || !head_.host.empty()) && !formats::parse_host_port(head_.host))
      return bad("The host is not a valid name and port.");
    head_.target += target_;
    head_.websocket = head_.websocket && head_.method == "GET" && !head_.has_body();
    return std::nullopt;
  }

  /// A target that is a whole URL outranks the Host header (RFC 9112, section 3.2.2).
  bool take_host_from_target() {
    const std::string_view scheme = target_.substr(0, target_.find("://"));
    if (scheme.size() == target_.size() ||
        !(equal_ignoring_case(scheme, "http") || equal_ignoring_case(scheme, "https")))
      return false;
    target_.remove_prefix(scheme.size() + 3);
    head_.host = target_.substr(0, target_.find_first_of("/?"));
    target_.remove_prefix(head_.host.size());
    if (!target_.starts_with('/')) head_.target = "/";
    return true;
  }

  bool is_request_;
  Head& head_;
  std::string_view target_;
  std::vector<std::string> named_by_connection_;
  int hosts_ = 0;
  bool closes_ = false;
  bool keeps_alive_ = false;
  bool upgrades_ = false;
  bool offers_websocket_ = false;
};

}  // namespace

// Flattened, so that each known name costs a comparison of lengths rather than a call.
[[gnu::flatten]] std::optional<Unacceptable> parse_head(HeadReader::Of kind, std::size_t lines,
                                                        Head& head) {
  return HeadParser(kind, head).parse(lines);
}

}  // namespace holdfast::http
