#pragma once

#include <string>
#include <vector>

#include "formats/json.hpp"

namespace holdfast::authoring {

/// The operations of an OpenAPI 2 or 3 description, in the terms of a rules file.
struct Translation {
  struct Operation {
    std::string name;
    /// One for each base path.
    std::vector<std::string> patterns;
    std::string summary;
    bool needs_no_credential = false;
  };

  std::string title;
  std::vector<Operation> operations;
  /// What could not be translated, each with why.
  std::vector<std::string> omissions;
};

/// Throws BadValue if it is no such description.
Translation translate(const json::Value& description);

}  // namespace holdfast::authoring
