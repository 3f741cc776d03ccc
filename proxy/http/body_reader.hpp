#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "proxy/http/buffer.hpp"
#include "proxy/http/head.hpp"
#include "proxy/http/head_reader.hpp"

namespace holdfast::http {

/// Takes a body's content out of its framing. Chunk extensions and trailers are dropped.
class BodyReader {
 public:
  /// The most that one chunk's header, or all the trailers, may take.
  static constexpr std::size_t longest_framing = 16 * kibibyte;

  /// For a message with no body.
  BodyReader();
  static BodyReader of_request(const Head& head);
  static BodyReader of_response(const Head& head, std::string_view request_method);
  static BodyReader until_close();

  BodyReader(BodyReader&&) noexcept;
  BodyReader& operator=(BodyReader&&) noexcept;
  ~BodyReader();

  /// Consumes and returns the next piece of content in `input`. Empty when `input` has no more.
  std::string_view next(Buffer& input);

  /// How much is still to come of a body with a `Content-Length`; zero for any other.
  [[nodiscard]] std::uint64_t remaining() const { return remaining_; }
  /// For part of that which went past the input buffer.
  void skip(std::uint64_t size);
  /// The peer has closed, which ends this body or cuts it short.
  void end_of_input();

  [[nodiscard]] Progress progress() const { return progress_; }
  [[nodiscard]] bool complete() const { return progress_ == Progress::complete; }
  [[nodiscard]] bool ends_by_closing() const { return ends_by_closing_; }

 private:
  class ChunkParser;

  std::string_view next_of_chunks(Buffer& input);

  Progress progress_ = Progress::complete;
  std::uint64_t remaining_ = 0;
  bool ends_by_closing_ = false;
  std::unique_ptr<ChunkParser> chunks_;
};

}  // namespace holdfast::http
