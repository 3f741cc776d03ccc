// A message reads the same however it is cut into packets, no field can start a line of its own,
// and no field that frames the message survives as a header.
#include <fmt/core.h>

#include "formats/text.hpp"
#include "proxy/http/validation.hpp"
#include "proxy/http1/parser.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace holdfast {
namespace {

using http::Progress;

std::string start_of(const http::RequestHead& head) {
  return fmt::format("{} {} {} {}", head.method, head.target, head.authority,
                     http::validate(head).has_value());
}

std::string start_of(const http::ResponseHead& head) {
  return fmt::format("{} {}", head.status, head.reason);
}

std::string summary_of(const auto& head) {
  std::string summary = start_of(head);
  for (const auto [name, value] : head.headers) {
    require(text::is_token(name));
    text::append(summary, "|", name, ":", value);
  }
  require(summary.find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos);
  require(head.headers.count("content-length") + head.headers.count("transfer-encoding") == 0);
  return summary;
}

/// Empty unless it is a whole, valid message.
template <class Parser>
std::string read(std::string_view bytes, std::size_t packet) {
  net::Buffer input;
  const auto receive = [&] {
    const std::string_view next = bytes.substr(0, packet);
    net::append(input, next);
    bytes.remove_prefix(next.size());
    return !next.empty();
  };
  Parser parser({1024, 20});
  Progress progress = Progress::incomplete;
  while (progress == Progress::incomplete && receive()) progress = parser.read_head(input);
  if (progress != Progress::complete) return "";

  const auto head = parser.take_head();
  std::string body;
  for (bool more = true; more; more = parser.body_progress() == Progress::incomplete && receive()) {
    for (std::string_view piece; !(piece = parser.next_piece(input)).empty();) body += piece;
  }
  parser.end_of_input();
  if (parser.body_progress() != Progress::complete) return "";
  require(!head.body.follows || head.body.length.value_or(body.size()) == body.size());
  return summary_of(head) + body;
}

template <class Parser>
bool reads_alike(std::string_view input) {
  return read<Parser>(input, input.size()) == read<Parser>(input, 1 + (input.size() % 7));
}

}  // namespace

void fuzz(std::string_view input) {
  require(reads_alike<http1::RequestParser>(input) && reads_alike<http1::ResponseParser>(input));
}

}  // namespace holdfast
