#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

namespace holdfast::support {

/// A limit that all threads draw on: connections, buffered bytes or questions in flight.
class Quota {
 public:
  /// Part of a quota, given back on destruction.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(&quota) {}
    Share(Share&& other) noexcept : quota_(other.quota_), size_(std::exchange(other.size_, 0)) {}
    Share& operator=(Share&&) = delete;
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    /// False, taking nothing, if that much is not left.
    [[nodiscard]] bool take(std::size_t amount) {
      std::size_t used = quota_->used_.load(std::memory_order_relaxed);
      do {
        if (amount > quota_->limit_ - used) return false;
      } while (!quota_->used_.compare_exchange_weak(used, used + amount));
      size_ += amount;
      return true;
    }

    void release() {
      if (size_ != 0) quota_->used_ -= std::exchange(size_, 0);
    }

    [[nodiscard]] bool empty() const { return size_ == 0; }

   private:
    Quota* quota_;
    std::size_t size_ = 0;
  };

  explicit Quota(std::size_t limit) : limit_(limit) {}
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace holdfast::support
