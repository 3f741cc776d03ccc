#include "proxy/http/head_reader.hpp"

#include "formats/endpoint.hpp"
#include "proxy/http/beast_parser.hpp"

namespace holdfast::http {
namespace {

using text::equal_ignoring_case;
using Name = boost::beast::http::field;
using Objection = std::optional<Unacceptable>;

Unacceptable bad(std::string_view detail) {
  return {400, detail};
}

/// Fills a Head, and gathers the fields that describe only this hop.
template <bool IsRequest>
class HeadParser final : public BeastParser<IsRequest> {
 public:
  using typename BeastParser<IsRequest>::Text;
  using typename BeastParser<IsRequest>::Error;

  explicit HeadParser(Head& head) : head_(head) { this->skip(true); }

  Objection parse() {
    Error error;
    this->feed({head_.bytes.data(), head_.bytes.size()}, error);
    if (objection_) return objection_;
    if (error || !this->is_header_done()) return bad(describe(error));
    if (head_.chunked && (head_.content_length || head_.http_1_0)) {
      return bad("Transfer-Encoding cannot be used with Content-Length or with HTTP/1.0.");
    }
    if (!named_by_connection_.empty()) drop_fields_named_by_connection();
    head_.keep_alive = !closes_ && (!head_.http_1_0 || keeps_alive_);
    head_.websocket = upgrades_ && offers_websocket_ && !head_.http_1_0;
    return IsRequest ? check_request() : std::nullopt;
  }

 private:
  static std::string_view describe(Error error) {
    using Known = boost::beast::http::error;
    if (error == Known::bad_version) return "Only HTTP/1.1 and HTTP/1.0 are spoken here.";
    if (error == Known::bad_content_length || error == Known::bad_transfer_encoding) {
      return "Content-Length and Transfer-Encoding do not give the body one clear length.";
    }
    if (error == Known::bad_field || error == Known::bad_value) {
      return "A header field has a character that HTTP does not allow there.";
    }
    return "The head is not valid HTTP.";
  }

  void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    head_.method = method;
    target_ = target;
    head_.http_1_0 = version == 10;
  }

  void on_response_impl(int status, Text reason, int version, Error& /*error*/) override {
    head_.status = status;
    head_.reason = reason;
    head_.http_1_0 = version == 10;
    if (status < 100) objection_ = bad("The status is not valid HTTP.");
  }

  void on_field_impl(Name known, Text name, Text value, Error& /*error*/) override {
    switch (known) {
      case Name::content_length: read_length(value); break;
      case Name::transfer_encoding:
        if (std::exchange(head_.chunked, true) || !equal_ignoring_case(value, "chunked")) {
          objection_ = bad("The only Transfer-Encoding accepted is a single 'chunked'.");
        }
        break;
      case Name::connection: read_connection(value); break;
      case Name::upgrade:
        for (const std::string_view protocol : text::list_items(value)) {
          offers_websocket_ = offers_websocket_ || equal_ignoring_case(protocol, "websocket");
        }
        break;
      case Name::host:
        head_.host = value;
        ++hosts_;
        break;
      case Name::expect: read_expectation(value); break;
      case Name::keep_alive:
      case Name::proxy_connection:
      case Name::proxy_authenticate:
      case Name::proxy_authorization:
      case Name::http2_settings:
      case Name::te:
      case Name::trailer: break;
      default: head_.fields.push_back({name, value});
    }
  }

  void read_length(std::string_view value) {
    const auto length = text::to_number<std::uint64_t>(value);
    // Beast has already refused a repeat that differs.
    if (!length || (IsRequest && head_.content_length)) {
      objection_ = bad("Content-Length must be one number, given once.");
    }
    head_.content_length = length;
  }

  void read_connection(std::string_view options) {
    while (!options.empty()) {
      const std::string_view option = text::trimmed(text::take_until(options, ','));
      if (equal_ignoring_case(option, "close")) {
        closes_ = true;
      } else if (equal_ignoring_case(option, "keep-alive")) {
        keeps_alive_ = true;
      } else if (equal_ignoring_case(option, "upgrade")) {
        upgrades_ = true;
      } else {
        named_by_connection_.push_back(text::lowered(option));
      }
    }
  }

  void read_expectation(std::string_view value) {
    if (!IsRequest || value.empty()) return;
    if (equal_ignoring_case(value, "100-continue")) {
      head_.expects_continue = !head_.http_1_0;
    } else {
      objection_ = Unacceptable{417, "The only expectation that can be met is 100-continue."};
    }
  }

  void drop_fields_named_by_connection() {
    std::ranges::sort(named_by_connection_);
    std::erase_if(head_.fields, [&](const Field& field) {
      return std::ranges::binary_search(named_by_connection_, text::lowered(field.name));
    });
  }

  Objection check_request() {
    if (std::ranges::any_of(head_.method, [](char c) { return text::upper(c) != c; })) {
      return bad("The method must be in upper case.");
    }
    if (head_.method == "CONNECT") return bad("CONNECT is not supported.");
    if (hosts_ > 1 || (hosts_ == 0 && !head_.http_1_0)) {
      return bad("The request must have exactly one Host header.");
    }
    if (head_.count("authorization") > 1) return bad("The request repeats Authorization.");
    if (head_.count("content-type") > 1) return bad("The request repeats Content-Type.");
    const bool names_host = take_host_from_target();
    if ((names_host || !head_.host.empty()) && !formats::parse_host_port(head_.host)) {
      return bad("The host is not a valid name and port.");
    }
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

  Head& head_;
  Objection objection_;
  std::string_view target_;
  std::vector<std::string> named_by_connection_;
  int hosts_ = 0;
  bool closes_ = false;
  bool keeps_alive_ = false;
  bool upgrades_ = false;
  bool offers_websocket_ = false;
};

/// Real servers send `HTTP/1.1 200` without the space that Beast insists on.
void mend_status_line(std::vector<char>& bytes) {
  constexpr std::size_t bare_size = std::string_view("HTTP/1.1 200").size();
  if (bytes.size() > bare_size && bytes[bare_size] == '\r') {
    bytes.insert(bytes.begin() + bare_size, ' ');
  }
}

}  // namespace

Progress HeadReader::read(Buffer& input, Head& head) {
  if (input.empty()) return Progress::incomplete;
  if (const Progress found = find_end(input.bytes()); found != Progress::complete) return found;
  const std::string_view bytes = input.bytes().substr(0, line_start_);
  head = Head();
  head.bytes.assign(bytes.begin(), bytes.end());
  head.fields.reserve(lines_);
  input.consume(bytes.size());
  line_start_ = searched_ = lines_ = 0;

  if (kind_ == Of::response) mend_status_line(head.bytes);
  const Objection objection =
      kind_ == Of::request ? HeadParser<true>(head).parse() : HeadParser<false>(head).parse();
  return objection ? refuse(*objection) : Progress::complete;
}

// Beast's own limit is not a total, it counts no fields, and it unfolds lines without a trace.
Progress HeadReader::find_end(std::string_view bytes) {
  if (searched_ == 0 && !text::is_token(bytes.substr(0, 1)) && bytes != "\r") {
    return refuse(bad("This is not HTTP. Is one side using TLS and the other not?"));
  }
  const std::string_view allowed = bytes.substr(0, limits_.bytes);
  for (std::size_t end = 0; (end = allowed.find('\n', searched_)) != std::string_view::npos;) {
    const std::string_view line = allowed.substr(line_start_, end - line_start_);
    line_start_ = searched_ = end + 1;
    if (!line.ends_with('\r')) return refuse(bad("A line of the head does not end in CRLF."));
    if (line.size() == 1) return Progress::complete;
    if (line.front() == ' ' || line.front() == '\t') {
      return refuse(bad("A header field is folded over several lines."));
    }
    if (lines_++ > limits_.fields) {
      return refuse({431, "The head has more fields than limits.fields allows."});
    }
  }
  searched_ = allowed.size();
  if (bytes.size() < limits_.bytes) return Progress::incomplete;
  return refuse({431, "The head is larger than limits.head allows."});
}

Progress HeadReader::refuse(Unacceptable problem) {
  problem_ = problem;
  return Progress::invalid;
}

}  // namespace holdfast::http
