// A message reads the same however it is cut into packets, no field can start a line of its own,
// and Beast frames an accepted request in the same way.
#include "proxy/http/beast_parser.hpp"
#include "proxy/http/body_reader.hpp"
#include "proxy/http1/head_scanner.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace holdfast {
namespace {

using http::Progress;

std::string summary_of(const http::Head& head) {
  std::string summary;
  text::append(summary, head.method, " ", head.target, " ", head.host, " ", head.reason);
  for (const auto& [name, value] : head.fields) {
    require(text::is_token(name));
    text::append(summary, "|", name, ":", value);
  }
  require(summary.find_first_of(std::string_view("\r\n\0", 3)) == std::string::npos);
  require(!(head.chunked && head.content_length));
  return summary;
}

void compare_with_beast(const http::Head& head) {
  http::BeastParser<true> beast;
  http::BeastParser<true>::Error error;
  const std::string_view bytes(head.bytes.data(), head.bytes.size());
  const std::size_t used = beast.feed(bytes, error);
  // Holdfast drops this field unread.
  if (error && text::lowered(bytes).find("proxy-connection") != std::string::npos) return;
  require(!error && used == bytes.size() && beast.chunked() == head.chunked);
  require(beast.content_length().value_or(0) == head.content_length.value_or(0));
}

/// Empty unless it is a whole, valid message.
std::string read(std::string_view bytes, http::HeadReader::Of kind, std::size_t packet) {
  http::Buffer input;
  const auto receive = [&] {
    const std::string_view next = bytes.substr(0, packet);
    input.append(next);
    bytes.remove_prefix(next.size());
    return !next.empty();
  };
  http::HeadReader reader(kind, {1024, 20});
  http::Head head;
  Progress progress = Progress::incomplete;
  while (progress == Progress::incomplete && receive()) progress = reader.read(input, head);
  if (progress != Progress::complete) return "";

  if (kind == http::HeadReader::Of::request) compare_with_beast(head);
  std::string message = summary_of(head);
  http::BodyReader body = kind == http::HeadReader::Of::request
                              ? http::BodyReader::of_request(head)
                              : http::BodyReader::of_response(head, "GET");
  for (bool more = true; more; more = body.progress() == Progress::incomplete && receive()) {
    for (std::string_view piece; !(piece = body.next(input)).empty();) message += piece;
  }
  body.end_of_input();
  return body.complete() ? message : "";
}

}  // namespace

void fuzz(std::string_view input) {
  for (const auto kind : {http::HeadReader::Of::request, http::HeadReader::Of::response}) {
    require(read(input, kind, input.size()) == read(input, kind, 1 + (input.size() % 7)));
  }
}

}  // namespace holdfast
