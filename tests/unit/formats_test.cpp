#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "formats/endpoint.hpp"
#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "formats/timestamp.hpp"

namespace holdfast::formats {
namespace {

using namespace std::chrono_literals;

bool is_json(std::string_view text) {
  return json::parse(text).index() == 0;
}

TEST(Json, NestsSixtyFourLevelsAndNoMore) {
  EXPECT_TRUE(is_json(std::string(64, '[') + std::string(64, ']')));
  EXPECT_FALSE(is_json(std::string(65, '[') + std::string(65, ']')));
}

TEST(Json, KeepsNumbersAndNulsAsTheyWere) {
  const std::string text =
      R"([1.00000000001e-2147483638,9e308,123456789012345678901234,"a\u0000b"])";
  const auto value = std::get<json::Value>(json::parse(text));
  EXPECT_EQ(json::Writer().value(value).str(), text);
  EXPECT_EQ(value.children[1].number(), std::nullopt);
}

TEST(Json, ARepeatedKeyIsRefusedEvenWhereNothingIsKept) {
  EXPECT_EQ(json::parse(R"([{"a": 1, "a": 2}, 3])", json::Keep::objects_only).index(), 1);
  EXPECT_TRUE(is_json(R"({"a": 1, "a\u0000": 2})"));
}

RC_GTEST_PROP(Json, WrittenTextReadsBackTheSame, (std::string text)) {
  std::erase_if(text, [](char c) { return !text::is_ascii(c); });
  json::Writer out;
  out.begin_object().member(text, text + "é").end_object();
  RC_ASSERT(std::get<json::Value>(json::parse(out.view()))[text].text == text + "é");
}

TEST(Units, DurationsReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1.5 S"), 1500ms);
  EXPECT_EQ(parse_duration("2 days 800ms"), 48h + 800ms);
  for (const char* written :
       {"0", "30", "1h30", "-1s", "1,5s", "s", "1y", "1e3s", "99999d", "inf"}) {
    EXPECT_THROW(parse_duration(written), BadValue) << written;
  }
}

TEST(Units, SizesTellBinaryFromDecimal) {
  EXPECT_EQ(parse_size("32KiB"), 32'768);
  EXPECT_EQ(parse_size("1.5 mb"), 1'500'000);
  EXPECT_EQ(parse_size("512"), 512);
  for (const char* written : {"1M", "1.5", "-1", "1KiB 1B", "9999GiB"}) {
    EXPECT_THROW(parse_size(written), BadValue) << written;
  }
}

TEST(Url, ReadsEachForm) {
  const auto parts = [](const char* written) {
    const Url url = parse_url(written);
    return url.origin() + " " + url.target;
  };
  EXPECT_EQ(parts("HTTPS://Pdp.Example:443"), "https://pdp.example /");
  EXPECT_EQ(parts("http://[::1]:8181?a=é"), "http://[::1]:8181 /?a=%C3%A9");
  EXPECT_EQ(parts("unix:/run/opa.sock:/v1/data/a"), "unix:/run/opa.sock /v1/data/a");
  EXPECT_EQ(parts("unix:///run/app.sock"), "unix:/run/app.sock /");
  for (const char* written : {"pdp:8181", "ftp://a", "http://", "http://a:0", "http://a:65536",
                              "http://u:p@a", "http://::1", "http://a/b c", "unix:app.sock"}) {
    EXPECT_THROW(parse_url(written), BadValue) << written;
  }
}

TEST(Text, PrintableCannotSteerATerminal) {
  EXPECT_EQ(text::printable("é\x1b[1m\n\u009b"), "é\\x1b[1m\\x0a\\xc2\\x9b");
  EXPECT_EQ(text::printable("a\x9b"), "a\\x9b");
}

TEST(Timestamp, IsUtcToTheMillisecond) {
  EXPECT_EQ(timestamp(WallTime(1'790'812'805'007ms)), "2026-10-01T00:00:05.007Z");
}

TEST(JsonWriter, EscapesEachByteThatNeedsItAtEveryPlace) {
  for (int byte = 0; byte < 128; ++byte) {
    for (std::size_t place = 0; place < 20; ++place) {
      std::string text(20, 'a');
      text[place] = static_cast<char>(byte);
      ASSERT_EQ(json::parse_or_absent(json::Writer().string(text).view()).text, text);
    }
  }
}

TEST(JsonWriter, WritesWhatTheReaderReadsBackAtAnySize) {
  for (std::size_t size = 0; size < 2100; ++size) {
    const std::string text = std::string(size, 'a') + (size % 2 == 0 ? "" : "\"\\\n\x01");
    json::Writer out;
    out.begin_object()
        .member("literal", text)
        .key(text)
        .begin_array()
        .number(INT64_MIN)
        .begin_object()
        .end_object();
    const json::Value read =
        json::parse_or_absent(out.boolean(true).end_array().end_object().view());
    ASSERT_EQ(read["literal"].text, text);
    ASSERT_EQ(json::Writer().value(read[text]).str(), "[-9223372036854775808,{},true]");
  }
}

}  // namespace
}  // namespace holdfast::formats
