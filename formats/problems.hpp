#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace holdfast::formats {

/// A value that cannot be used. The message names the cause and, where it can, the fix.
class BadValue : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A place in a file, counted from 1. Line 0 stands for the file, or the flag, as a whole.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;

  auto operator<=>(const Location&) const = default;
};

struct Problem {
  Location where;
  std::string message;

  auto operator<=>(const Problem&) const = default;

  /// `file:line:column: message`, safe to print.
  [[nodiscard]] std::string to_string() const;
};

/// Collects every error in a user's files, so that one run reports them all. A warning stops
/// nothing, and only `warnings` tells of it.
class Problems {
 public:
  void add(Location where, std::string message);
  void warn(Location where, std::string message);
  [[nodiscard]] bool empty() const { return found_.empty(); }
  [[nodiscard]] std::size_t count() const { return found_.size(); }

  /// In file order, each once.
  [[nodiscard]] std::vector<Problem> sorted() const;
  [[nodiscard]] std::vector<Problem> warnings() const;

 private:
  std::vector<Problem> found_;
  std::vector<Problem> warnings_;
};

/// A file named by a setting, with the place that names it.
struct FileRef {
  std::filesystem::path path;
  Location named_at;
};

}  // namespace holdfast::formats
