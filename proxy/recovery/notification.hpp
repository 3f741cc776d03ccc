#pragma once

#include <string>
#include <string_view>

#include "formats/json.hpp"

namespace holdfast::recovery {

/// A message from the store's outbox, and the bodies that it can be sent as.
struct Notification {
  [[nodiscard]] std::string standard() const;
  [[nodiscard]] std::string for_slack() const;
  /// The request's page; empty with no `public_url`.
  [[nodiscard]] std::string url() const;

  json::Value stored;
  std::string_view service;
  std::string_view public_url;
};

}  // namespace holdfast::recovery
