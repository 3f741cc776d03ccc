#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "formats/json.hpp"
#include "formats/problems.hpp"
#include "formats/units.hpp"
#include "formats/yaml_tree.hpp"

/// The one YAML reader. A wrong value is reported with its place and reads as absent, so that
/// reading goes on and one pass finds every error.
namespace holdfast::yaml {

class Document;
class Mapping;
struct Entry;

using Names = std::initializer_list<std::string_view>;

class Value {
 public:
  Value(const Document& document, const Node* node, const Node& place, std::string name)
      : document_(&document), node_(node), place_(&place), name_(std::move(name)) {}

  /// Whether the key was written at all.
  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] bool is_scalar() const {
    return node_ != nullptr && node_->kind == Node::Kind::scalar;
  }
  [[nodiscard]] bool is_mapping() const {
    return node_ != nullptr && node_->kind == Node::Kind::mapping;
  }

  [[nodiscard]] std::optional<std::string> text() const;
  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] std::optional<std::size_t> count(std::size_t least, std::size_t most) const;
  [[nodiscard]] std::optional<double> ratio() const;
  [[nodiscard]] std::optional<Duration> duration(Duration least = Duration(1)) const;
  [[nodiscard]] std::optional<std::size_t> size(std::size_t least, std::size_t most) const;

  /// One of `options`, written in any letter case.
  [[nodiscard]] std::optional<std::string_view> choice(Names options) const;

  /// A path, taken relative to the document's own file.
  [[nodiscard]] std::optional<formats::FileRef> file() const;

  /// The items of a list. A lone value reads as a list of one.
  [[nodiscard]] std::vector<Value> items() const;

  /// A mapping that may hold only `keys`.
  [[nodiscard]] Mapping mapping(Names keys) const;

  /// The entries of a mapping whose keys the writer chooses.
  [[nodiscard]] std::vector<Entry> entries() const;

  [[nodiscard]] json::Value to_json() const;

  /// The text as `convert` reads it. `convert` throws BadValue to refuse it.
  template <class Convert>
  [[nodiscard]] auto as(Convert convert) const
      -> std::optional<std::invoke_result_t<Convert, const std::string&>> {
    try {
      if (const std::optional<std::string> written = text()) return convert(*written);
    } catch (const formats::BadValue& bad) {
      complain(bad.what());
    }
    return std::nullopt;
  }

  /// The same for each of a list's items. It leaves out those that are refused.
  template <class Convert>
  [[nodiscard]] auto each_as(Convert convert) const {
    std::vector<std::invoke_result_t<Convert, const std::string&>> converted;
    for (const Value& item : items()) {
      if (auto one = item.as(convert)) converted.push_back(std::move(*one));
    }
    return converted;
  }
  [[nodiscard]] std::vector<std::string> texts() const {
    return each_as([](const std::string& written) { return written; });
  }

  void complain(std::string_view message) const;
  void warn(std::string_view message) const;
  [[nodiscard]] formats::Location location() const;

 private:
  friend class Document;
  friend class Mapping;

  [[nodiscard]] Entry entry_of(const Node& key, const Node& value) const;
  [[nodiscard]] bool expect(Node::Kind kind, std::string_view wanted) const;
  [[nodiscard]] std::string child_name(std::string_view key) const;

  const Document* document_;
  const Node* node_;
  /// Where errors point: the value itself, or its key when the value is a block or is missing.
  const Node* place_;
  std::string name_;
};

struct Entry {
  Value key;
  Value value;
};

class Mapping {
 public:
  [[nodiscard]] Value operator[](std::string_view key) const;

  /// Like `[]`, but a missing key is an error that shows `example`.
  [[nodiscard]] Value require(std::string_view key, std::string_view example) const;

 private:
  friend class Value;
  explicit Mapping(Value owner) : owner_(std::move(owner)) {}

  Value owner_;
  std::map<std::string_view, Value> values_;
  /// Keys that an unknown key was probably meant to be; they are not also reported as missing.
  std::vector<std::string_view> misspelt_;
};

enum class Environment : std::uint8_t { ignored, expanded };

class Document {
 public:
  Document(const std::string& bytes, std::string file, Environment environment,
           formats::Problems& problems, std::size_t most_written = max_written_nodes);

  /// For a mapping too large to hold at once. Each entry is given to `take` as soon as it is read,
  /// and only those that are merged in stay in the root.
  Document(std::string bytes, std::string file, formats::Problems& problems,
           const std::function<void(const Entry&)>& take);

  /// Whether the text was YAML at all. If not, there is no root to read.
  [[nodiscard]] bool readable() const { return root_ != nullptr; }
  [[nodiscard]] Value root() const { return {*this, root_.get(), *root_, ""}; }

 private:
  friend class Value;

  std::string file_;
  Environment environment_;
  formats::Problems& problems_;
  NodePtr root_;
};

/// Overwrites a default with a value, if one was read.
template <class Setting, class Read>
void assign(Setting& setting, std::optional<Read> read) {
  if (read) setting = std::move(*read);
}

}  // namespace holdfast::yaml
