#include "formats/json_writer.hpp"

#include <algorithm>

namespace holdfast::json {
namespace {

bool needs_escaping(std::string_view text) {
  return std::ranges::any_of(
      text, [](char c) { return static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\'; });
}

}  // namespace

Writer& Writer::begin_object() {
  writer_.StartObject();
  return *this;
}

Writer& Writer::end_object() {
  writer_.EndObject();
  return *this;
}

Writer& Writer::begin_array() {
  writer_.StartArray();
  return *this;
}

Writer& Writer::end_array() {
  writer_.EndArray();
  return *this;
}

Writer& Writer::key(std::string_view name) {
  return string(name);
}

Writer& Writer::string(std::string_view text) {
  if (needs_escaping(text)) {
    writer_.String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
    return *this;
  }
  char* out = next_value(text.size() + 2, rapidjson::kStringType);
  *out = '"';
  *std::ranges::copy(text, out + 1).out = '"';
  return *this;
}

Writer& Writer::number(std::int64_t number) {
  writer_.Int64(number);
  return *this;
}

Writer& Writer::boolean(bool flag) {
  writer_.Bool(flag);
  return *this;
}

Writer& Writer::raw(std::string_view json) {
  std::ranges::copy(json, next_value(json.size(), rapidjson::kObjectType));
  return *this;
}

// The empty value places the separator. RapidJSON itself would copy the text a byte at a time.
char* Writer::next_value(std::size_t size, rapidjson::Type type) {
  writer_.RawValue("", 0, type);
  return buffer_.Push(size);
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
