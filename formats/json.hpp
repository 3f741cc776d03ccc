#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// The one JSON reader. It refuses whatever two readers could understand differently.
namespace holdfast::json {

inline constexpr std::size_t max_depth = 64;

enum class Kind : std::uint8_t { absent, null, boolean, number, string, array, object };

struct Value {
  Kind kind = Kind::absent;
  /// Set on the members of an object.
  std::string key;
  /// A string's content, or a number or boolean as it was written.
  std::string text;
  std::vector<Value> children;

  /// The member called `name`, or an absent value. Safe to call on any kind.
  [[nodiscard]] const Value& operator[](std::string_view name) const;
  [[nodiscard]] const Value& at(std::span<const std::string> path) const;

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool is_set() const { return kind != Kind::absent && kind != Kind::null; }
  [[nodiscard]] std::optional<std::string_view> string() const;
  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] std::optional<double> number() const;
};

/// Why a text was refused. It never quotes the text.
struct Error {
  std::string reason;
  /// Whether `Keys::distinct` would have let that part pass.
  bool is_about_case = false;
};

enum class Keep : std::uint8_t {
  everything,
  /// Checks the whole text but leaves arrays empty, which spares memory on a large document.
  objects_only,
};

enum class Numbers : std::uint8_t {
  any,
  /// At most 100 characters, with an exponent up to 400. OPA crashes or stalls on far larger ones.
  ordinary,
};

enum class Keys : std::uint8_t {
  distinct,
  /// Go and ASP.NET bind keys that differ only in letter case to one field.
  distinct_in_any_case,
};

std::variant<Value, Error> parse(std::string_view text, Keep keep = Keep::everything,
                                 Numbers numbers = Numbers::any, Keys keys = Keys::distinct);

/// For a caller to whom a bad text is the same as one that lacks what it looks for.
inline Value parse_or_absent(std::string_view text, Keep keep = Keep::everything) {
  auto parsed = parse(text, keep);
  auto* value = std::get_if<Value>(&parsed);
  return value != nullptr ? std::move(*value) : Value();
}

}  // namespace holdfast::json
