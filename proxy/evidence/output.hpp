#pragma once

#include <optional>
#include <string_view>

#include "formats/problems.hpp"
#include "proxy/io/descriptor.hpp"

namespace holdfast::evidence {

/// The file, pipe or terminal that evidence goes to. Its calls may block.
class Output {
 public:
  /// Nothing means stdout. Throws BadFile.
  explicit Output(std::optional<formats::FileRef> file);

  /// Removes from `lines` whatever it writes. False, with `errno` set, if that is not all of it.
  bool write(std::string_view& lines);

  /// Does nothing for a pipe or a terminal.
  void flush_to_disk() const { ::fdatasync(file_ ? descriptor_.get() : STDOUT_FILENO); }

 private:
  bool open();
  [[nodiscard]] bool was_rotated() const;

  std::optional<formats::FileRef> file_;
  io::Descriptor descriptor_;
  bool mid_line_ = false;
};

}  // namespace holdfast::evidence
