#include "proxy/support/fair_quota.hpp"

#include <algorithm>

#include "proxy/support/random.hpp"

namespace holdfast::support {

FairQuota::FairQuota(std::size_t limit, std::size_t floor, std::size_t largest)
    : limit_(limit), floor_(floor), largest_(largest), seed_(random_number() | 1U) {}

std::size_t FairQuota::charge(std::uint64_t caller, std::size_t change) {
  // Multiply-shift hashing, with a secret factor so that no caller can choose another's counters.
  const std::uint64_t mixed = caller * seed_;
  const std::size_t first = held_[0].at((mixed >> 54U) % counters) += change;
  const std::size_t second = held_[1].at((mixed >> 44U) % counters) += change;
  return std::min(first, second);
}

bool FairQuota::allows(std::size_t held, std::size_t own, std::size_t used) const {
  const std::size_t limit = limit_;
  if (used > limit) return false;
  // What cannot hold two floors cannot be shared.
  if (held <= std::max(floor_, own) || limit < 2 * floor_) return true;
  return limit - used >= floor_ && is_fair_share(held, limit - used);
}

bool FairQuota::Share::resize(std::size_t size) {
  FairQuota* quota = account_.quota;
  if (quota == nullptr || size <= size_) {
    shrink(size);
    size_ = size;
    return true;
  }
  const std::size_t more = std::min(size, quota->largest_) - charged_;
  const std::size_t used = quota->used_ += more;
  const std::size_t held = account_.caller ? quota->charge(*account_.caller, more) : 0;
  const std::size_t before = std::exchange(size_, size);
  charged_ += more;
  if (quota->allows(held, charged_, used)) return true;
  shrink(before);
  return false;
}

bool FairQuota::Share::resize_if_plenty(std::size_t size) {
  const FairQuota* quota = account_.quota;
  return (quota == nullptr || size <= size_ || !quota->is_half_used()) && resize(size);
}

void FairQuota::Share::shrink(std::size_t size) {
  size_ = std::min(size_, size);
  if (charged_ <= size_) return;
  const std::size_t less = std::exchange(charged_, size_) - size_;
  account_.quota->used_ -= less;
  if (account_.caller) account_.quota->charge(*account_.caller, -less);
}

bool FairQuota::Share::assign(std::uint64_t caller) {
  FairQuota* quota = account_.quota;
  const std::optional<std::uint64_t> former = std::exchange(account_.caller, caller);
  if (quota == nullptr || charged_ == 0) return true;
  if (former) quota->charge(*former, -charged_);
  return quota->allows(quota->charge(caller, charged_), charged_, quota->used_);
}

}  // namespace holdfast::support
