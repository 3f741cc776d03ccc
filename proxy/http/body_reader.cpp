#include "proxy/http/body_reader.hpp"

#include "proxy/http/beast_parser.hpp"

namespace holdfast::http {

class BodyReader::ChunkParser final : public BeastParser<false> {
 public:
  // The real head never reaches this parser, so no trailer can join it.
  ChunkParser() {
    Error error;
    feed("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", error);
  }

  std::string_view content;

 private:
  void on_chunk_header_impl(std::uint64_t /*size*/, Text extensions, Error& error) override {
    // Beast lets a quoted extension hold a bare line feed, where other parsers end the line.
    if (std::ranges::any_of(extensions, [](char c) { return text::is_control(c) && c != '\t'; })) {
      error = boost::beast::http::error::bad_chunk_extension;
    }
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remaining*/, Text piece,
                                 Error& /*error*/) override {
    content = piece;
    return piece.size();
  }
};

BodyReader::BodyReader() = default;
BodyReader::BodyReader(BodyReader&&) noexcept = default;
BodyReader& BodyReader::operator=(BodyReader&&) noexcept = default;
BodyReader::~BodyReader() = default;

BodyReader BodyReader::of_request(const Head& head) {
  BodyReader reader;
  if (head.has_body()) reader.progress_ = Progress::incomplete;
  if (head.chunked) reader.chunks_ = std::make_unique<ChunkParser>();
  reader.remaining_ = head.content_length.value_or(0);
  return reader;
}

BodyReader BodyReader::of_response(const Head& head, std::string_view request_method) {
  if (request_method == "HEAD" || head.status < 200 || head.status == 204 || head.status == 304) {
    return {};
  }
  return head.chunked || head.content_length ? of_request(head) : until_close();
}

BodyReader BodyReader::until_close() {
  BodyReader reader;
  reader.progress_ = Progress::incomplete;
  reader.ends_by_closing_ = true;
  return reader;
}

std::string_view BodyReader::next(Buffer& input) {
  if (progress_ != Progress::incomplete) return {};
  if (chunks_) return next_of_chunks(input);
  std::string_view piece = input.bytes();
  if (!ends_by_closing_) {
    piece = piece.substr(0, remaining_);
    skip(piece.size());
  }
  input.consume(piece.size());
  return piece;
}

void BodyReader::skip(std::uint64_t size) {
  remaining_ -= size;
  if (remaining_ == 0) progress_ = Progress::complete;
}

std::string_view BodyReader::next_of_chunks(Buffer& input) {
  chunks_->content = {};
  while (progress_ == Progress::incomplete && chunks_->content.empty() && !input.empty()) {
    ChunkParser::Error error;
    const std::size_t used = chunks_->feed(input.bytes(), error);
    const bool needs_more = error == boost::beast::http::error::need_more;
    const std::size_t framing = needs_more ? input.bytes().size() : used - chunks_->content.size();
    input.consume(used);
    if ((error && !needs_more) || framing > longest_framing) {
      progress_ = Progress::invalid;
    } else if (chunks_->is_done()) {
      progress_ = Progress::complete;
    } else if (needs_more) {
      break;
    }
  }
  return chunks_->content;
}

void BodyReader::end_of_input() {
  if (progress_ != Progress::incomplete) return;
  progress_ = ends_by_closing_ ? Progress::complete : Progress::invalid;
}

}  // namespace holdfast::http
