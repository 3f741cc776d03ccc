// The first line is a header's value, and the rest is a body. No part or frame lies outside that
// body, and a timeout that is passed on is still a timeout.
#include "formats/multipart.hpp"
#include "formats/text.hpp"
#include "proxy/http/grpc.hpp"
#include "tests/fuzz/fuzz.hpp"

void holdfast::fuzz(std::string_view input) {
  const std::string_view value = text::take_until(input, '\n');
  std::size_t total = 0;
  for (const formats::FormPart& part :
       formats::form_parts(value, input, 8).value_or(std::vector<formats::FormPart>()))
    total += part.name.size() + part.content.size();
  require(total <= input.size());

  const http::Headers head{
      {"content-type", value}, {"grpc-timeout", value}, {"connect-timeout-ms", value}};
  if (const auto code = http::grpc::code_in(head, input, {})) require(http_status(*code) >= 200);
  http::grpc::is_one_message(http::rpc_of(head), input);
  require(http::grpc::is_one_message(http::Rpc::grpc, http::grpc::framed(0, input)));
  http::Headers outgoing;
  http::spend_timeout(head, Duration(1), outgoing);
  require(outgoing["grpc-timeout"].size() <= 9 && !outgoing["connect-timeout-ms"].starts_with('-'));
}
