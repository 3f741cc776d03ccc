#include <gtest/gtest.h>

#include "proxy/http/validation.hpp"
#include "proxy/http1/parser.hpp"

namespace holdfast::http1 {
namespace {

using http::Progress;

struct Parsed {
  int refusal = 0;
  http::RequestHead head;
  std::string body;
  Progress progress = Progress::invalid;
  std::string left_over;
};

Parsed parse_request(const std::string& bytes, HeadLimits limits = {}) {
  net::Buffer input;
  net::append(input, bytes);
  RequestParser parser(limits);
  const bool has_head = parser.read_head(input) == Progress::complete;
  Parsed parsed;
  parsed.head = parser.take_head();
  if (const auto problem = has_head ? http::validate(parsed.head) : parser.problem())
    parsed.refusal = problem->status;
  if (!has_head) return parsed;
  for (std::string_view piece; !(piece = parser.next_piece(input)).empty();) parsed.body += piece;
  parsed.progress = parser.body_progress();
  parsed.left_over = net::bytes_of(input);
  return parsed;
}

bool is_accepted(const std::string& bytes) {
  const Parsed parsed = parse_request(bytes);
  return parsed.refusal == 0 && parsed.progress == Progress::complete;
}

std::string post(const std::string& fields, const std::string& body = "") {
  return "POST / HTTP/1.1\r\nHost: a\r\n" + fields + "\r\n\r\n" + body;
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

TEST(Head, FramingThatTwoParsersCouldReadDifferentlyIsRefused) {
  for (const std::string fields :
       {"Transfer-Encoding: chunked, chunked", "Transfer-Encoding: chunked, gzip",
        "Transfer-Encoding: chunked;q=1", "Transfer-Encoding: gzip\r\nContent-Length: 1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked", "Content-Length: 1, 1",
        "Content-Length: 1\r\nContent-Length: 1", "Content-Length: +1", "X: a\r\n b"}) {
    EXPECT_EQ(parse_request(post(fields)).refusal, 400) << fields;
  }
}

TEST(Head, WhatTheUpstreamCouldReadDifferentlyIsRefused) {
  for (const std::string fields :
       {"Host: b", "Authorization: a\r\nauthorization: b", "Content-Type: a\r\nContent-Type: b"}) {
    EXPECT_EQ(parse_request(post(fields)).refusal, 400) << fields;
  }
  EXPECT_EQ(parse_request("get / HTTP/1.0\r\n\r\n").refusal, 400);
  EXPECT_EQ(parse_request("GET / HTTP/1.1\r\n\r\n").refusal, 400);
}

TEST(Head, TheLimitsAreTotals) {
  const std::string head = post("A: 1\r\nB: 2");
  EXPECT_EQ(parse_request(head, {head.size(), 3}).refusal, 0);
  EXPECT_EQ(parse_request(head, {head.size() - 1, 3}).refusal, 431);
  EXPECT_EQ(parse_request(head, {head.size(), 2}).refusal, 431);
}

TEST(Head, OnlyEndToEndFieldsAreKept) {
  const Parsed parsed = parse_request(post("Connection: X-Hop\r\nx-hop: 1\r\nTE: a\r\nX-End: 2"));
  std::string lines;
  append_lines(lines, parsed.head.headers);
  EXPECT_EQ(lines, "X-End: 2\r\n");
  EXPECT_EQ(parsed.head.authority, "a");
}

TEST(Body, ChunksYieldTheirContentAndLeaveTheNextRequest) {
  const Parsed parsed = parse_request(
      post("Transfer-Encoding: chunked", "2;x=y\r\nab\r\n1\r\nc\r\n0\r\nUser: root\r\n\r\nGET"));
  EXPECT_EQ(parsed.progress, Progress::complete);
  EXPECT_EQ(parsed.body, "abc");
  EXPECT_EQ(parsed.head.headers.count("user"), 0);
  EXPECT_EQ(parsed.left_over, "GET");
}

TEST(Body, ALineFeedCannotHideInAChunkExtension) {
  const std::string body = "1;x=\"a\nb\"\r\nc\r\n0\r\n\r\n";
  EXPECT_EQ(parse_request(post("Transfer-Encoding: chunked", body)).progress, Progress::invalid);
}

}  // namespace
}  // namespace holdfast::http1
