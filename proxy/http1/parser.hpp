#pragma once

#include <type_traits>

#include "proxy/http1/head_scanner.hpp"
#include "proxy/http1/hop_fields.hpp"
#include "proxy/net/stream.hpp"

#include <boost/beast/http/basic_parser.hpp>

namespace holdfast::http1 {

/// Beast's parser, for one message: its head, and then the content of its body. Chunk extensions
/// are dropped.
template <bool IsRequest>
class Parser final : boost::beast::http::basic_parser<IsRequest> {
 public:
  using Head = std::conditional_t<IsRequest, http::RequestHead, http::ResponseHead>;

  /// `answers_head` is for the response to a HEAD, which has no body whatever it declares.
  explicit Parser(HeadLimits limits, bool answers_head = false);

  /// Call again after each read. A complete head is consumed.
  http::Progress read_head(net::Buffer& input);
  /// Of an invalid head, as much as was read.
  Head take_head() { return std::move(head_); }
  [[nodiscard]] bool has_head() const { return has_head_; }
  [[nodiscard]] const HopFields& hop() const { return hop_; }
  /// Why the head or the chunks are invalid.
  [[nodiscard]] const std::optional<http::ProtocolError>& problem() const { return hop_.problem; }

  /// Consumes and returns the next piece of content in `input`. Empty when `input` has no more.
  std::string_view next_piece(net::Buffer& input);
  [[nodiscard]] http::Progress body_progress() const { return body_progress_; }
  [[nodiscard]] const http::Headers& trailers() const { return trailers_; }
  /// How much is still to come of a body with a `Content-Length`; zero for any other.
  [[nodiscard]] std::uint64_t remaining() const;
  /// For part of that which went past the input buffer.
  void skip_content(std::uint64_t size);
  /// The peer has closed, which ends this body or cuts it short.
  void end_of_input();
  [[nodiscard]] bool ends_by_closing() const { return ends_by_closing_; }

  /// From now on every byte is content.
  void begin_tunnel();
  [[nodiscard]] bool is_tunnel() const { return is_tunnel_; }

 private:
  using Text = boost::beast::string_view;
  using Error = boost::beast::error_code;

  std::size_t feed(std::string_view bytes, Error& error);
  void parse_head(std::string_view bytes);

  void on_request_impl(boost::beast::http::verb verb, Text method, Text target, int version,
                       Error& error) override;
  void on_response_impl(int status, Text reason, int version, Error& error) override;
  void on_field_impl(HopFields::Name known, Text name, Text value, Error& error) override;
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(HopFields::Name /*known*/, Text name, Text value,
                             Error& /*error*/) override {
    trailers_.add(name, value);
  }
#endif
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         Error& /*error*/) override {}
  std::size_t on_body_impl(Text piece, Error& error) override;
  void on_chunk_header_impl(std::uint64_t size, Text extensions, Error& error) override;
  std::size_t on_chunk_body_impl(std::uint64_t remaining, Text piece, Error& error) override;
  void on_finish_impl(Error& /*error*/) override {}

  HeadScanner scanner_;
  HopFields hop_{IsRequest};
  Head head_;
  http::Headers trailers_;
  std::string_view piece_;
  http::Progress body_progress_ = http::Progress::complete;
  bool has_head_ = false;
  bool ends_by_closing_ = false;
  bool is_tunnel_ = false;
};

extern template class Parser<true>;
extern template class Parser<false>;

using RequestParser = Parser<true>;
using ResponseParser = Parser<false>;

}  // namespace holdfast::http1
