#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace holdfast::formats {

/// A header value of the form `type/subtype; name=value`.
class MediaType {
 public:
  explicit MediaType(std::string_view header);

  /// In lower case, without parameters.
  [[nodiscard]] const std::string& essence() const { return essence_; }

  /// Every value given for the parameter `name`, without its quotes.
  [[nodiscard]] std::vector<std::string_view> parameter(std::string_view name) const;

  /// `application/json`, or a type built on it such as `application/merge-patch+json`.
  [[nodiscard]] bool is_json() const;

  [[nodiscard]] bool is_form() const { return essence_ == "application/x-www-form-urlencoded"; }
  /// Whether the charset is UTF-8 or is left unsaid.
  [[nodiscard]] bool is_utf8() const;
  /// Whether, in its charset, each ASCII character is that one byte.
  [[nodiscard]] bool extends_ascii() const;

 private:
  std::string essence_;
  std::string_view parameters_;
};

}  // namespace holdfast::formats
