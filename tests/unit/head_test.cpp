#include <gtest/gtest.h>

#include "proxy/http1/head_scanner.hpp"

namespace holdfast::http {
namespace {

bool is_accepted(const std::string& bytes) {
  Buffer input;
  input.append(bytes);
  Head head;
  return HeadReader(HeadReader::Of::request, {}).read(input, head) == Progress::complete;
}

TEST(Head, AValueMayHoldAnyByteButAControlAtEveryPlace) {
  for (int byte = 0; byte < 256; ++byte) {
    for (std::size_t place = 0; place < 40; ++place) {
      std::string value(40, 'a');
      value[place] = static_cast<char>(byte);
      const bool is_allowed = byte == '\t' || (byte >= ' ' && byte != 0x7f);
      ASSERT_EQ(is_accepted("GET / HTTP/1.0\r\nX: " + value + "\r\n\r\n"), is_allowed)
          << byte << " at " << place;
    }
  }
}

TEST(Head, TheRequestLineHasExactlyThreeParts) {
  EXPECT_TRUE(is_accepted("GET / HTTP/1.0\r\n\r\n"));
  for (const std::string line :
       {"GET /", "GET  / HTTP/1.0", "GET / HTTP/1.0 ", "GET\t/ HTTP/1.0", "GET /\ta HTTP/1.0",
        "GET / http/1.0", "GET / HTTP/1.2", "GET / a HTTP/1.0", "G(T / HTTP/1.0"}) {
    EXPECT_FALSE(is_accepted(line + "\r\n\r\n")) << line;
  }
}

}  // namespace
}  // namespace holdfast::http
