#include "proxy/store/volume.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "proxy/support/descriptor.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::store {
namespace {

constexpr std::uintmax_t largest_log = 4 * mebibyte;
constexpr std::int64_t logs_of_headroom = 4;
constexpr std::int64_t logs_of_reserve = 2;

/// Some file systems have no size, and say zero.
std::filesystem::space_info space_at(const std::filesystem::path& path) {
  constexpr std::uintmax_t plenty = std::uintmax_t{1} << 60U;
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(path, error);
  if (error || space.capacity == 0 || space.capacity > plenty) return {plenty, plenty, plenty};
  return space;
}

}  // namespace

Volume::Volume(const std::filesystem::path& database)
    : database_(database),
      reserve_(database.string() + "-reserve"),
      log_size_(
          static_cast<std::int64_t>(std::min(largest_log, space_at(database).capacity / 16))) {}

std::int64_t Volume::available() const {
  return static_cast<std::int64_t>(space_at(database_).available);
}

Room Volume::room(std::int64_t reusable) const {
  const std::int64_t free = available();
  return {free + reusable - (logs_of_headroom * log_size_), free - (logs_of_reserve * log_size_)};
}

void Volume::tend_reserve() const {
  const std::int64_t free = available();
  std::error_code ignored;
  if (free < log_size_) {
    if (std::filesystem::remove(reserve_, ignored))
      log::warning("the store's disk is full, so its reserve is released to finish stored work");
    return;
  }
  if (free < logs_of_headroom * log_size_ || std::filesystem::exists(reserve_, ignored)) return;
  const support::Descriptor file(
      ::open(reserve_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  // The store works without one.
  if (file) ::posix_fallocate(file.get(), 0, logs_of_reserve * log_size_);
}

}  // namespace holdfast::store
