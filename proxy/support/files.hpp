#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "formats/problems.hpp"
#include "formats/units.hpp"

namespace holdfast::support {

inline constexpr std::size_t largest_file = 8 * mebibyte;

/// A file that a setting names cannot be used.
class BadFile : public std::runtime_error {
 public:
  BadFile(const formats::FileRef& file, const std::string& complaint, bool may_pass = false);

  [[nodiscard]] const formats::Location& named_at() const { return *named_at_; }

  /// Whether reading could succeed later although the file has not changed.
  [[nodiscard]] bool may_pass() const { return may_pass_; }

 private:
  std::shared_ptr<const formats::Location> named_at_;
  bool may_pass_;
};

/// Why something in `folder` cannot be written. For want of permission, it says who must own that.
std::string write_error_text(int error, const std::filesystem::path& folder);

/// Throws BadFile.
std::string read_file(const formats::FileRef& file, std::size_t largest = largest_file);

/// The file's text without the BOM or the final line break that editors add. Throws BadFile.
std::string read_secret(const formats::FileRef& file);

/// Its lines, without blank ones and `#` comments. Throws BadFile.
std::vector<std::string> read_secret_lines(const formats::FileRef& file);

}  // namespace holdfast::support
