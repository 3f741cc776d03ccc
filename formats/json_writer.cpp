#include "formats/json_writer.hpp"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

namespace holdfast::json {
namespace {

constexpr auto is_escaped = [] {
  std::array<bool, 256> table{};
  std::ranges::fill_n(table.begin(), ' ', true);
  table['"'] = table['\\'] = true;
  return table;
}();

bool needs_escaping(std::string_view text) {
  // Eight bytes at a time: a byte below n borrows from its top bit when n is subtracted.
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
  const auto any_below = [](std::uint64_t word, std::uint64_t n) {
    return (word - (ones * n)) & ~word & (ones * 0x80);
  };
  std::uint64_t found = 0;
  for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    found |= any_below(word, ' ') | any_below(word ^ (ones * '"'), 1) |
             any_below(word ^ (ones * '\\'), 1);
  }
  for (const unsigned char c : text) found |= static_cast<std::uint64_t>(is_escaped[c]);
  return found != 0;
}

}  // namespace

void Writer::grow(std::size_t more) {
  buffer_.resize(2 * (size_ + more + 1));
}

Writer& Writer::open(char bracket) {
  *next_value(1) = bracket;
  needs_comma_ = false;
  return *this;
}

Writer& Writer::close(char bracket) {
  needs_comma_ = false;
  *next_value(1) = bracket;
  return *this;
}

Writer& Writer::string(std::string_view text) {
  if (!needs_escaping(text)) {
    put_quoted(text, 0);
    return *this;
  }
  rapidjson::StringBuffer escaped;
  rapidjson::Writer<rapidjson::StringBuffer>(escaped).String(
      text.data(), static_cast<rapidjson::SizeType>(text.size()));
  return raw({escaped.GetString(), escaped.GetSize()});
}

Writer& Writer::number(std::int64_t number) {
  std::array<char, 20> digits{};
  return raw({digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

Writer& Writer::boolean(bool flag) {
  return raw(flag ? "true" : "false");
}

Writer& Writer::raw(std::string_view json) {
  json.copy(next_value(json.size()), json.size());
  return *this;
}

Writer& Writer::value(const Value& value) {
  switch (value.kind) {
    case Kind::absent:
    case Kind::null: return raw("null");
    case Kind::boolean:
    case Kind::number: return raw(value.text);
    case Kind::string: return string(value.text);
    case Kind::array:
      begin_array();
      for (const Value& item : value.children) this->value(item);
      return end_array();
    case Kind::object: break;
  }
  begin_object();
  for (const Value& member : value.children) key(member.key).value(member);
  return end_object();
}

}  // namespace holdfast::json
