#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

namespace holdfast::metrics {

/// One `Counts` for each worker, merged at scrape time, so that workers share no cache line.
template <class Counts>
class PerWorker {
 public:
  explicit PerWorker(std::size_t workers) : shards_(workers) {}

  template <class Change>
  void update(std::size_t worker, Change change) {
    Shard& shard = shards_[worker];
    const std::scoped_lock lock(shard.mutex);
    change(shard.counts);
  }

  [[nodiscard]] Counts total() const {
    Counts total;
    for (const Shard& shard : shards_) {
      const std::scoped_lock lock(shard.mutex);
      total.add(shard.counts);
    }
    return total;
  }

 private:
  struct alignas(64) Shard {
    mutable std::mutex mutex;
    Counts counts;
  };

  std::vector<Shard> shards_;
};

}  // namespace holdfast::metrics
