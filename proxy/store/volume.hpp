#pragma once

#include <cstdint>
#include <filesystem>

#include "proxy/store/database.hpp"

namespace holdfast::store {

/// The file system under a SQLite file. Every write needs space, even one that deletes, so new work
/// must stop well before that runs out.
class Volume {
 public:
  explicit Volume(const std::filesystem::path& database);

  /// How large the write-ahead log should grow. The headroom and the reserve are multiples of it.
  [[nodiscard]] std::int64_t log_size() const { return log_size_; }

  /// `reusable` is what the database holds in free pages.
  [[nodiscard]] Room room(std::int64_t reusable) const;

  /// Keeps an empty file beside the database, and gives it up if something else fills the disk.
  void tend_reserve() const;

 private:
  [[nodiscard]] std::int64_t available() const;

  std::filesystem::path database_;
  std::filesystem::path reserve_;
  std::int64_t log_size_;
};

}  // namespace holdfast::store
