#pragma once

#include <map>

#include "proxy/net/waiter.hpp"

namespace holdfast::recovery {

/// Lets stored requests be asked about at the same time, and still be sent in the order in which
/// they were taken. For one loop.
class ReplayLine {
 public:
  class Place {
   public:
    explicit Place(ReplayLine& line);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() { leave(); }

    /// Waits for those before it. False if they take so long that it should be asked about again.
    net::Task<bool> await_front(net::Waiter& waiter);
    /// Call once it has been sent, or will not be.
    void leave();

   private:
    ReplayLine& line_;
    std::uint64_t ticket_;
    Instant taken_ = support::now();
  };

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    /// `Instant::max()` while it waits for those before it.
    Instant gives_way_at;
    net::Waker waker{};
  };

  void wake_next() const;

  std::uint64_t next_ticket_ = 0;
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace holdfast::recovery
