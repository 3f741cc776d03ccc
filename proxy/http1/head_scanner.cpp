#include "proxy/http1/head_scanner.hpp"

#include "formats/text.hpp"

namespace holdfast::http1 {

using http::ProtocolError;

std::optional<ProtocolError> HeadScanner::scan(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  if (searched_ == 0 && !text::is_token(bytes.substr(0, 1)) && bytes != "\r")
    return ProtocolError{400, "This is not HTTP. Is one side using TLS and the other not?"};
  const std::string_view allowed = bytes.substr(0, limits_.bytes);
  for (std::size_t end = 0; (end = allowed.find('\n', searched_)) != std::string_view::npos;) {
    const std::string_view line = allowed.substr(line_start_, end - line_start_);
    line_start_ = searched_ = end + 1;
    if (!line.ends_with('\r'))
      return ProtocolError{400, "A line of the head does not end in CRLF."};
    if (line.size() == 1) {
      head_size_ = line_start_;
      return std::nullopt;
    }
    if (line.front() == ' ' || line.front() == '\t')
      return ProtocolError{400, "A header field is folded over several lines."};
    if (lines_++ > limits_.fields)
      return ProtocolError{431, "The head has more fields than limits.fields allows."};
  }
  searched_ = allowed.size();
  if (bytes.size() < limits_.bytes) return std::nullopt;
  return ProtocolError{431, "The head is larger than limits.head allows."};
}

}  // namespace holdfast::http1
