#include "formats/yaml.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "formats/spelling.hpp"
#include "formats/text.hpp"

namespace holdfast::yaml {
namespace {

using formats::BadValue;
using Kind = Node::Kind;

/// Replaces `${NAME}`. `$${` stands for a literal `${`.
std::string with_environment(std::string_view written) {
  std::string out;
  for (std::size_t at = 0; (at = written.find("${")) != std::string_view::npos;) {
    out += written.substr(0, at);
    const bool escaped = at > 0 && written[at - 1] == '$';
    written.remove_prefix(at + 2);
    if (escaped) {
      out += '{';
      continue;
    }
    const bool closed = written.find('}') != std::string_view::npos;
    const std::string name(text::take_until(written, '}'));
    if (!closed || !text::is_word(name, "_")) {
      throw BadValue("write an environment variable as ${NAME}, or a literal '${' as '$${'");
    }
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing in this program changes the environment.
    const char* value = std::getenv(name.c_str());
    if (value == nullptr) {
      throw BadValue(fmt::format("the environment variable {} is not set", name));
    }
    if (!text::is_utf8(value)) {
      throw BadValue(fmt::format("the environment variable {} is not UTF-8 text", name));
    }
    out += value;
  }
  return out += written;
}

/// Word processors and web pages leave characters that look like syntax and are not.
void refuse_lookalikes(std::string_view written) {
  for (const std::string_view quote : {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019"}) {
    if (written.starts_with(quote)) {
      throw BadValue("curly quotes would become part of the value; use straight ones");
    }
  }
  for (const std::string_view blank : {"\u00a0", "\u202f", "\u200b", "\ufeff"}) {
    if (written.starts_with(blank) || written.ends_with(blank)) {
      throw BadValue("it starts or ends with a no-break or invisible space; type it again");
    }
  }
}

std::optional<std::string_view> find_name(Names names, std::string_view written) {
  for (const std::string_view name : names) {
    if (text::equal_ignoring_case(name, written)) return name;
  }
  return std::nullopt;
}

}  // namespace

Document::Document(const std::string& bytes, std::string file, Environment environment,
                   formats::Problems& problems, std::size_t most_written)
    : file_(std::move(file)),
      environment_(environment),
      problems_(problems),
      root_(parse_tree(bytes, file_, problems, most_written)) {}

Document::Document(std::string bytes, std::string file, formats::Problems& problems,
                   const std::function<void(const Entry&)>& take)
    : file_(std::move(file)), environment_(Environment::ignored), problems_(problems) {
  root_ = parse_tree(std::move(bytes), file_, problems, max_written_nodes,
                     [&](const Node& key, const Node& value) {
                       take(Value(*this, nullptr, key, "").entry_of(key, value));
                     });
}

formats::Location Value::location() const {
  return {document_->file_, place_->line, place_->column};
}

void Value::complain(std::string_view message) const {
  document_->problems_.add(
      location(), name_.empty() ? std::string(message) : fmt::format("{}: {}", name_, message));
}

void Value::warn(std::string_view message) const {
  document_->problems_.warn(location(), fmt::format("{}: {}", name_, message));
}

std::string Value::child_name(std::string_view key) const {
  return name_.empty() ? std::string(key) : fmt::format("{}.{}", name_, key);
}

bool Value::expect(Kind kind, std::string_view wanted) const {
  if (node_ == nullptr) return false;
  if (node_->kind == kind) return true;
  if (node_->kind == Kind::scalar) {
    complain(fmt::format("expected {}, found the text '{}'", wanted, node_->scalar));
  } else if (node_->kind != Kind::null) {
    complain(fmt::format("expected {}, found a {}", wanted,
                         node_->kind == Kind::list ? "list" : "mapping"));
  } else if (kind == Kind::scalar) {
    complain("has no value; give it one or remove it");
  }
  return false;
}

std::optional<std::string> Value::text() const {
  if (!expect(Kind::scalar, "a single value")) return std::nullopt;
  // The tree has already reported bad bytes.
  if (!text::is_utf8(node_->scalar)) return std::nullopt;
  try {
    if (!node_->quoted) refuse_lookalikes(node_->scalar);
    const bool expand = document_->environment_ == Environment::expanded;
    std::string value(text::trimmed(expand ? with_environment(node_->scalar) : node_->scalar));
    if (value.empty()) throw BadValue("is empty; give it a value or remove it");
    if (value.find('\0') != std::string::npos) throw BadValue("holds a NUL character; remove it");
    return value;
  } catch (const BadValue& bad) {
    complain(bad.what());
    return std::nullopt;
  }
}

std::optional<bool> Value::boolean() const {
  return as([](const std::string& written) {
    if (find_name({"true", "yes", "on"}, written)) return true;
    if (find_name({"false", "no", "off"}, written)) return false;
    throw BadValue(fmt::format("expected true or false, found '{}'", written));
  });
}

std::optional<std::size_t> Value::count(std::size_t least, std::size_t most) const {
  return as([&](const std::string& written) {
    const std::optional<std::size_t> number = text::to_number<std::size_t>(written);
    if (!number || *number < least || *number > most) {
      throw BadValue(
          fmt::format("expected a whole number from {} to {}, found '{}'", least, most, written));
    }
    if (written.size() > 1 && written.front() == '0') {
      throw BadValue(fmt::format("'{}' could be octal or decimal; drop the leading 0", written));
    }
    return *number;
  });
}

std::optional<double> Value::ratio() const {
  return as([](const std::string& written) {
    const std::optional<double> number = text::to_number<double>(written);
    if (number && *number > 0 && *number <= 1) return *number;
    throw BadValue(
        fmt::format("expected a number above 0 and at most 1, like 0.5, found '{}'", written));
  });
}

std::optional<Duration> Value::duration(Duration least) const {
  return as([&](const std::string& written) {
    const Duration duration = formats::parse_duration(written);
    if (duration < least) throw BadValue(fmt::format("must be at least {}ms", least.count()));
    return duration;
  });
}

std::optional<std::size_t> Value::size(std::size_t least, std::size_t most) const {
  return as([&](const std::string& written) {
    const std::size_t size = formats::parse_size(written);
    if (size < least || size > most) {
      throw BadValue(fmt::format("must be from {}B to {}KiB", least, most / kibibyte));
    }
    return size;
  });
}

std::optional<std::string_view> Value::choice(Names options) const {
  return as([&](const std::string& written) {
    if (const auto option = find_name(options, written)) return *option;
    throw BadValue(
        fmt::format("unknown value '{}'; {}", written, text::suggestion(written, options)));
  });
}

std::optional<formats::FileRef> Value::file() const {
  return as([&](const std::string& written) {
    return formats::FileRef{std::filesystem::path(document_->file_).parent_path() / written,
                            location()};
  });
}

std::vector<Value> Value::items() const {
  if (node_ == nullptr || node_->kind == Kind::null) return {};
  if (node_->kind != Kind::list) return {*this};
  std::vector<Value> items;
  items.reserve(node_->items.size());
  for (const NodePtr& item : node_->items) {
    items.emplace_back(*document_, item.get(), *item, fmt::format("{}[{}]", name_, items.size()));
  }
  return items;
}

std::vector<Entry> Value::entries() const {
  std::vector<Entry> entries;
  if (!expect(Kind::mapping, "'key: value' pairs")) return entries;
  for (const auto& [key, value] : node_->entries) entries.push_back(entry_of(*key, *value));
  return entries;
}

Entry Value::entry_of(const Node& key, const Node& value) const {
  const Node& place = value.kind == Kind::scalar ? value : key;
  return {Value(*document_, &key, key, name_),
          Value(*document_, &value, place, child_name(key.scalar))};
}

Mapping Value::mapping(Names keys) const {
  Mapping mapping(*this);
  for (const auto& [key, value] : entries()) {
    const std::string& written = key.node_->scalar;
    if (const auto known = find_name(keys, text::trimmed(written))) {
      if (!mapping.values_.emplace(*known, value).second) {
        key.complain(fmt::format("repeated key '{}', in another letter case; remove one", *known));
      }
    } else if (written.find("\u00a0") != std::string::npos) {
      key.complain(fmt::format("'{}' holds a no-break space; use plain spaces", written));
    } else {
      key.complain(fmt::format("unknown key '{}'; {}", written, text::suggestion(written, keys)));
      if (const auto meant = text::closest(written, keys)) mapping.misspelt_.push_back(*meant);
    }
  }
  return mapping;
}

json::Value Value::to_json() const {
  json::Value out;
  if (node_ == nullptr) return out;
  switch (node_->kind) {
    case Kind::null: out.kind = json::Kind::null; break;
    case Kind::list:
      out.kind = json::Kind::array;
      for (const Value& item : items()) out.children.push_back(item.to_json());
      break;
    case Kind::mapping:
      out.kind = json::Kind::object;
      for (const auto& [key, value] : entries()) {
        out.children.push_back(value.to_json());
        out.children.back().key = key.node_->scalar;
      }
      break;
    case Kind::scalar:
      const auto literal = json::parse(text::lowered(node_->scalar));
      const auto* typed = std::get_if<json::Value>(&literal);
      if (!node_->quoted && typed != nullptr) return *typed;
      out.kind = json::Kind::string;
      out.text = node_->scalar;
  }
  return out;
}

Value Mapping::operator[](std::string_view key) const {
  const auto found = values_.find(key);
  if (found != values_.end()) return found->second;
  return {*owner_.document_, nullptr, *owner_.place_, owner_.child_name(key)};
}

Value Mapping::require(std::string_view key, std::string_view example) const {
  Value value = (*this)[key];
  const Node* owner = owner_.node_;
  const bool already_reported =
      std::ranges::count(misspelt_, key) != 0 ||
      (owner != nullptr && (owner->kind == Kind::scalar || owner->kind == Kind::list));
  if (!value && !already_reported) {
    value.complain(fmt::format("is required; add a line like '{}: {}'", key, example));
  }
  return value;
}

}  // namespace holdfast::yaml
