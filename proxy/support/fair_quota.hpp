#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace holdfast::support {

/// The one rule for all that callers share: a caller may hold three times what is still free. So
/// one alone stops at three quarters, and leaves room for those who hold less.
template <class Number>
constexpr bool is_fair_share(Number held, Number free) {
  return held <= 3 * free;
}

/// A limit that all threads draw on, of which no caller gets more than a share.
class FairQuota {
 public:
  /// Who is charged, and where. With no quota nothing is refused, and with no caller only the limit
  /// applies.
  struct Account {
    FairQuota* quota = nullptr;
    std::optional<std::uint64_t> caller{};
  };

  /// Part of a quota, given back on destruction.
  class Share {
   public:
    explicit Share(Account account) : account_(account) {}
    Share(Share&& other) noexcept
        : account_(other.account_),
          size_(std::exchange(other.size_, 0)),
          charged_(std::exchange(other.charged_, 0)) {}
    /// What this held goes with `other`.
    Share& operator=(Share&& other) noexcept {
      std::swap(account_, other.account_);
      std::swap(size_, other.size_);
      std::swap(charged_, other.charged_);
      return *this;
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    /// False, changing nothing, if that is more than is left or than the caller's share.
    [[nodiscard]] bool resize(std::size_t size);
    [[nodiscard]] bool take(std::size_t amount) { return resize(size_ + amount); }
    /// For what is only nice to have: it is refused once half of the quota is in use.
    [[nodiscard]] bool resize_if_plenty(std::size_t size);
    void release() {
      if (size_ != 0) shrink(0);
    }
    void shrink(std::size_t size);

    /// Charges it to that caller from now on. False if the caller then holds more than its share.
    [[nodiscard]] bool assign(std::uint64_t caller);

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] const Account& account() const { return account_; }

   private:
    Account account_;
    std::size_t size_ = 0;
    std::size_t charged_ = 0;
  };

  /// Any caller may hold `floor`, or one share of any size, while that much is left. One that holds
  /// more must leave `floor`. A share larger than `largest` is charged as that, so that it can be
  /// had at all.
  FairQuota(std::size_t limit, std::size_t floor, std::size_t largest = SIZE_MAX);

  [[nodiscard]] std::size_t used() const { return used_; }
  [[nodiscard]] bool is_half_used() const { return used_ >= limit_ / 2; }
  void set_limit(std::size_t limit) { limit_ = limit; }

 private:
  static constexpr std::size_t counters = 1024;

  /// Returns what the caller then holds. Unsigned numbers wrap, so `change` can take away.
  std::size_t charge(std::uint64_t caller, std::size_t change);
  [[nodiscard]] bool allows(std::size_t held, std::size_t own, std::size_t used) const;

  std::atomic<std::size_t> limit_;
  std::size_t floor_;
  std::size_t largest_;
  std::uint64_t seed_;
  std::atomic<std::size_t> used_ = 0;
  /// A count-min sketch: each caller has a counter in each row, and holds the lesser. It needs no
  /// lock and no memory for each caller, and one pair of callers in a million shares both.
  std::array<std::array<std::atomic<std::size_t>, counters>, 2> held_{};
};

}  // namespace holdfast::support
