#pragma once

#include <set>
#include <string>

#include "formats/json.hpp"

namespace holdfast::diagnosis {

/// Keeps credentials out of what is printed, since that gets pasted into tickets.
class Redaction {
 public:
  /// Masks each value of a JSON text whose name sounds like a secret, and then every copy of those
  /// and of earlier ones. Any other text loses only such copies.
  std::string of(std::string_view text);

 private:
  void mask_named(json::Value& value, bool is_secret);

  /// As they are written inside a JSON string.
  std::set<std::string> secrets_;
};

}  // namespace holdfast::diagnosis
