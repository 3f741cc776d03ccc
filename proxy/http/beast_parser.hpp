#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <cstdint>
#include <limits>

namespace holdfast::http {

/// Beast's parser with callbacks that do nothing and no limits of its own: those leak, so its
/// users count bytes themselves. Included only by this folder's sources.
template <bool IsRequest>
class BeastParser : public boost::beast::http::basic_parser<IsRequest> {
 public:
  using Text = boost::beast::string_view;
  using Error = boost::beast::error_code;

  BeastParser() {
    this->header_limit(std::numeric_limits<std::uint32_t>::max());
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  std::size_t feed(std::string_view bytes, Error& error) {
    return this->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  }

 protected:
  // NOLINTBEGIN(readability-named-parameter)
  void on_request_impl(boost::beast::http::verb, Text, Text, int, Error&) override {}
  void on_response_impl(int, Text, int, Error&) override {}
  void on_field_impl(boost::beast::http::field, Text, Text, Error&) override {}
  void on_header_impl(Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  std::size_t on_body_impl(Text, Error&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, Text, Error&) override { return 0; }
  void on_finish_impl(Error&) override {}
  // NOLINTEND(readability-named-parameter)
};

}  // namespace holdfast::http
