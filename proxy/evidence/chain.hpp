#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proxy/evidence/signature.hpp"
#include "proxy/support/digest.hpp"

namespace holdfast::evidence {

/// A checkpoint's last member. What precedes it in the line is what is signed.
inline constexpr std::string_view signature_member = R"(,"signature":")";

/// One run's checkpoints. Each signs the lines since the one before, and that one.
class Chain {
 public:
  /// Lines that have been written, in the order of their `seq`.
  void add(std::string_view lines);
  /// Some of those have been written once more.
  void note_rewritten(std::string_view lines);

  [[nodiscard]] std::int64_t unsigned_records() const { return records_; }

  /// The whole line. `stamp` is how a record with that `seq` starts, up to and with the comma
  /// before `event`.
  std::string checkpoint(std::string stamp, std::uint64_t seq, bool is_final,
                         const CheckpointKey& key);

 private:
  support::Hasher line_;
  support::Hasher digests_;
  std::int64_t first_seq_ = 1;
  std::int64_t records_ = 0;
  std::int64_t rewritten_ = 0;
  std::string previous_;
};

}  // namespace holdfast::evidence
