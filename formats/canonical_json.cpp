#include "formats/canonical_json.hpp"

#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "formats/json.hpp"
#include "formats/text.hpp"

namespace holdfast::json {
namespace {

/// Builds no tree, which for an array of small numbers would be fifty times the text.
// NOLINTBEGIN(readability-identifier-naming): RapidJSON names these callbacks.
class Canonicaliser : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Canonicaliser> {
 public:
  bool Null() { return add('n', {}); }
  bool Bool(bool value) { return add(value ? 't' : 'f', {}); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return add('#', {text, size});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return add('"', {text, size});
  }
  bool Key(const char* text, rapidjson::SizeType size, bool copy) {
    open_.back().emplace_back();
    return String(text, size, copy);
  }
  bool StartObject() { return open(); }
  bool StartArray() { return open(); }
  bool EndObject(rapidjson::SizeType /*members*/) { return close('{'); }
  bool EndArray(rapidjson::SizeType /*items*/) { return close('['); }

  std::string take() { return std::move(open_.front().front()); }

 private:
  bool add(char kind, std::string_view content) {
    text::append(open_.back().back(), std::to_string(content.size()), std::string_view(&kind, 1),
                 content);
    return true;
  }

  bool open() {
    open_.emplace_back(1);
    return true;
  }

  bool close(char kind) {
    std::vector<std::string> members = std::move(open_.back());
    open_.pop_back();
    std::ranges::sort(members);
    std::string joined;
    for (const std::string& member : members) joined += member;
    return add(kind, joined);
  }

  /// An open object has a text for each member, and an open array one for all its items.
  std::vector<std::vector<std::string>> open_{std::vector<std::string>(1)};
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

std::optional<std::string> canonical(std::string_view text) {
  // With a repeated key, the order would matter.
  if (!parse_or_absent(text, Keep::objects_only).is_set()) return std::nullopt;
  Canonicaliser handler;
  rapidjson::MemoryStream stream(text.data(), text.size());
  rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, handler);
  return handler.take();
}

}  // namespace holdfast::json
