#include "proxy/http/head_reader.hpp"

#include "proxy/http/head_parser.hpp"

namespace holdfast::http {

Progress HeadReader::read(Buffer& input, Head& head) {
  if (input.empty()) return Progress::incomplete;
  if (const Progress found = find_end(input.bytes()); found != Progress::complete) return found;
  const std::string_view bytes = input.bytes().substr(0, line_start_);
  const std::size_t lines = lines_ + 1;
  head = Head();
  head.bytes.assign(bytes.begin(), bytes.end());
  head.fields.reserve(lines);
  input.consume(bytes.size());
  line_start_ = searched_ = lines_ = 0;
  const std::optional<Unacceptable> objection = parse_head(kind_, lines, head);
  return objection ? refuse(*objection) : Progress::complete;
}

Progress HeadReader::find_end(std::string_view bytes) {
  if (searched_ == 0 && !text::is_token(bytes.substr(0, 1)) && bytes != "\r") {
    return refuse({400, "This is not HTTP. Is one side using TLS and the other not?"});
  }
  const std::string_view allowed = bytes.substr(0, limits_.bytes);
  for (std::size_t end = 0; (end = allowed.find('\n', searched_)) != std::string_view::npos;) {
    const std::string_view line = allowed.substr(line_start_, end - line_start_);
    line_start_ = searched_ = end + 1;
    if (!line.ends_with('\r')) return refuse({400, "A line of the head does not end in CRLF."});
    if (line.size() == 1) return Progress::complete;
    if (line.front() == ' ' || line.front() == '\t')
      return refuse({400, "A header field is folded over several lines."});
    if (lines_++ > limits_.fields)
      return refuse({431, "The head has more fields than limits.fields allows."});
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
