#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/units.hpp"
#include "proxy/http/buffer.hpp"
#include "proxy/http/head.hpp"

namespace holdfast::http {

struct HeadLimits {
  std::size_t bytes = 32 * kibibyte;
  std::size_t fields = 100;
};

/// Heads from servers that the operator chose may be larger than a caller's.
inline constexpr HeadLimits response_head_limits{128 * kibibyte, 1000};

/// Why a message cannot be used, and the status that tells its sender so.
struct Unacceptable {
  int status;
  std::string_view detail;
};

enum class Progress : std::uint8_t { incomplete, complete, invalid };

/// Reads one head, and refuses any that two parsers could read differently.
class HeadReader {
 public:
  enum class Of : std::uint8_t { request, response };

  HeadReader(Of kind, HeadLimits limits) : kind_(kind), limits_(limits) {}

  /// Call again after each read. A complete head is consumed and the reader starts afresh.
  Progress read(Buffer& input, Head& head);

  [[nodiscard]] Unacceptable problem() const { return problem_; }

 private:
  Progress find_end(std::string_view bytes);
  Progress refuse(Unacceptable problem);

  Of kind_;
  HeadLimits limits_;
  std::size_t line_start_ = 0;
  std::size_t searched_ = 0;
  std::size_t lines_ = 0;
  Unacceptable problem_{};
};

}  // namespace holdfast::http
