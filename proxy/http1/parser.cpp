#include "proxy/http1/parser.hpp"

#include <array>
#include <limits>

#include "formats/text.hpp"
#include "proxy/http/validation.hpp"

namespace holdfast::http1 {
namespace {

using http::Progress;
using http::ProtocolError;
using BeastError = boost::beast::http::error;

ProtocolError describe(boost::beast::error_code error) {
  if (error == BeastError::bad_version) return {400, "Only HTTP/1.1 and HTTP/1.0 are spoken here."};
  if (error == BeastError::bad_content_length || error == BeastError::multiple_content_length ||
      error == BeastError::bad_transfer_encoding)
    return unclear_length;
  if (error == BeastError::bad_field || error == BeastError::bad_value)
    return {400, "A header field has a character that HTTP does not allow there."};
  return {400, "The head is not valid HTTP."};
}

/// A target that is a whole URL outranks the Host header (RFC 9112, section 3.2.2).
std::optional<ProtocolError> take_authority_from_target(http::RequestHead& head) {
  if (head.target.starts_with('/')) return std::nullopt;
  std::string_view rest = head.target;
  const std::string_view scheme = rest.substr(0, rest.find("://"));
  if (scheme.size() == rest.size() ||
      !(text::equal_ignoring_case(scheme, "http") || text::equal_ignoring_case(scheme, "https")))
    return std::nullopt;
  rest.remove_prefix(scheme.size() + 3);
  head.authority = rest.substr(0, rest.find_first_of("/?"));
  rest.remove_prefix(head.authority.size());
  head.target = (rest.starts_with('/') ? "" : "/") + std::string(rest);
  if (head.authority.empty()) return http::invalid_host;
  return std::nullopt;
}

}  // namespace

// Beast's limits leak, so the scanner and the readers of a body count bytes instead.
template <bool IsRequest>
Parser<IsRequest>::Parser(HeadLimits limits, bool answers_head) : scanner_(limits) {
  this->header_limit(std::numeric_limits<std::uint32_t>::max());
  this->body_limit(boost::none);
  this->skip(answers_head);
}

template <bool IsRequest>
std::size_t Parser<IsRequest>::feed(std::string_view bytes, Error& error) {
  return this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
}

template <bool IsRequest>
Progress Parser<IsRequest>::read_head(net::Buffer& input) {
  hop_.problem = scanner_.scan(net::bytes_of(input));
  if (!problem() && scanner_.head_size() == 0) return Progress::incomplete;
  if (!problem()) parse_head(net::bytes_of(input).substr(0, scanner_.head_size()));
  if (problem()) return Progress::invalid;
  input.consume(scanner_.head_size());
  has_head_ = true;
  if (head_.body.follows) body_progress_ = Progress::incomplete;
  ends_by_closing_ = this->need_eof();
  return Progress::complete;
}

template <bool IsRequest>
void Parser<IsRequest>::parse_head(std::string_view bytes) {
  constexpr std::size_t room_for_own_fields = 128;
  head_.headers.reserve(bytes.size() + room_for_own_fields);
  // Real servers send `HTTP/1.1 200` without the space that Beast insists on.
  constexpr std::size_t bare_status_line = std::string_view("HTTP/1.1 200").size();
  std::string mended;
  if (!IsRequest && bytes.find('\r') == bare_status_line)
    bytes = mended.assign(bytes).insert(bare_status_line, " ");

  Error error;
  feed(bytes, error);
  if (!problem() && (error || !this->is_header_done())) hop_.problem = describe(error);
  if (!problem()) hop_.finish(head_.headers);
  if (problem()) return;
  head_.body = {hop_.content_length, !this->is_done()};
  head_.websocket = hop_.is_websocket();
  if constexpr (IsRequest) {
    head_.accepts_trailers = hop_.accepts_trailers;
    head_.websocket = head_.websocket && head_.method == "GET" && !head_.body.follows;
    hop_.problem = take_authority_from_target(head_);
  }
}

template <bool IsRequest>
void Parser<IsRequest>::on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target,
                                        int version, Error& /*error*/) {
  hop_.is_http_1_0 = version == 10;
  if constexpr (IsRequest) {
    head_.method = method;
    head_.target = target;
    head_.version = hop_.is_http_1_0 ? http::Version::http_1_0 : http::Version::http_1_1;
  }
}

template <bool IsRequest>
void Parser<IsRequest>::on_response_impl(int status, Text reason, int version, Error& /*error*/) {
  hop_.is_http_1_0 = version == 10;
  if (status < 100) hop_.problem = {400, "The status is not valid HTTP."};
  if constexpr (!IsRequest) {
    head_.status = status;
    head_.reason = reason;
  }
}

template <bool IsRequest>
void Parser<IsRequest>::on_field_impl(HopFields::Name known, Text name, Text value,
                                      Error& /*error*/) {
  // Before 1.90, Beast reports trailers here too, and none may join the head.
  if (has_head_) return trailers_.add(name, value);
  if (problem()) return;
  if constexpr (IsRequest) {
    if (known == HopFields::Name::host) {
      head_.authority = value;
      ++head_.host_fields;
    }
  }
  // Not every Beast knows this name.
  if (text::equal_ignoring_case(name, "http2-settings")) return;
  if (!hop_.take(known, value)) head_.headers.add(name, value);
}

template <bool IsRequest>
std::size_t Parser<IsRequest>::on_body_impl(Text piece, Error& /*error*/) {
  piece_ = piece;
  return piece.size();
}

template <bool IsRequest>
void Parser<IsRequest>::on_chunk_header_impl(std::uint64_t /*size*/, Text extensions,
                                             Error& error) {
  // Beast lets a quoted extension hold a bare line feed, where other parsers end the line.
  if (std::ranges::any_of(extensions, [](char c) { return text::is_control(c) && c != '\t'; }))
    error = BeastError::bad_chunk_extension;
}

template <bool IsRequest>
std::size_t Parser<IsRequest>::on_chunk_body_impl(std::uint64_t /*remaining*/, Text piece,
                                                  Error& error) {
  return on_body_impl(piece, error);
}

template <bool IsRequest>
std::string_view Parser<IsRequest>::next_piece(net::Buffer& input) {
  piece_ = {};
  if (is_tunnel_) {
    piece_ = net::bytes_of(input);
    input.consume(piece_.size());
  }
  while (body_progress_ == Progress::incomplete && piece_.empty() && input.size() > 0) {
    Error error;
    const std::size_t used = feed(net::bytes_of(input), error);
    const bool needs_more = error == BeastError::need_more;
    const std::size_t framing = needs_more ? input.size() : used - piece_.size();
    input.consume(used);
    if ((error && !needs_more) || framing > longest_chunk_framing) {
      body_progress_ = Progress::invalid;
      hop_.problem = {400, "the body's chunks are not valid HTTP"};
    } else if (this->is_done()) {
      body_progress_ = Progress::complete;
    } else if (needs_more) {
      break;
    }
  }
  return piece_;
}

template <bool IsRequest>
std::uint64_t Parser<IsRequest>::remaining() const {
  if (is_tunnel_ || body_progress_ != Progress::incomplete) return 0;
  return this->content_length_remaining().value_or(0);
}

// Beast has no call for this. It counts a body's bytes without reading them, so any will do.
template <bool IsRequest>
void Parser<IsRequest>::skip_content(std::uint64_t size) {
  static constexpr std::array<char, 16 * kibibyte> stand_in{};
  for (Error error; size > 0 && !error;)
    size -= feed({stand_in.data(), std::min<std::uint64_t>(size, stand_in.size())}, error);
  if (this->is_done()) body_progress_ = Progress::complete;
}

template <bool IsRequest>
void Parser<IsRequest>::end_of_input() {
  if (body_progress_ != Progress::incomplete) return;
  body_progress_ = ends_by_closing_ ? Progress::complete : Progress::invalid;
}

template <bool IsRequest>
void Parser<IsRequest>::begin_tunnel() {
  is_tunnel_ = ends_by_closing_ = true;
  body_progress_ = Progress::incomplete;
}

template class Parser<true>;
template class Parser<false>;

}  // namespace holdfast::http1
