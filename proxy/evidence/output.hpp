#pragma once

#include <cerrno>
#include <optional>
#include <string_view>

#include "formats/problems.hpp"
#include "proxy/support/descriptor.hpp"

namespace holdfast::evidence {

/// The file, pipe or terminal that evidence goes to. Its calls may block.
class Output {
 public:
  /// Nothing means stdout. Throws BadFile.
  explicit Output(std::optional<formats::FileRef> file);

  /// Removes from `lines` whatever it writes. False, with `errno` set, if that is not all of it.
  bool write(std::string_view& lines);

  /// False, with `errno` set, if the disk refuses. A pipe or a terminal has nothing to flush.
  [[nodiscard]] bool flush_to_disk() const { return ::fdatasync(target()) == 0 || errno == EINVAL; }

 private:
  [[nodiscard]] int target() const { return file_ ? descriptor_.get() : STDOUT_FILENO; }
  bool open();
  [[nodiscard]] bool was_rotated() const;

  std::optional<formats::FileRef> file_;
  support::Descriptor descriptor_;
  bool mid_line_ = false;
};

}  // namespace holdfast::evidence
