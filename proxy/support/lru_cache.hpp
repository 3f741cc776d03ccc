#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

namespace holdfast::support {

/// A map for one thread, bounded in bytes, that forgets what was used longest ago.
template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t byte_limit) : limit_(byte_limit) {}

  /// Valid until the next `put`.
  const Value* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  /// `value_bytes` is the memory that the value holds beyond its own size.
  void put(std::string_view key, Value value, std::size_t value_bytes) {
    constexpr std::size_t bookkeeping = 96;
    const std::size_t bytes = sizeof(Entry) + bookkeeping + key.size() + value_bytes;
    erase(key);
    if (bytes > limit_) return;
    while (bytes_ + bytes > limit_) erase(std::prev(entries_.end()));
    entries_.push_front({std::string(key), std::move(value), bytes});
    index_.emplace(entries_.front().key, entries_.begin());
    bytes_ += bytes;
  }

  void erase(std::string_view key) {
    if (const auto found = index_.find(key); found != index_.end()) erase(found->second);
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    std::size_t bytes;
  };
  using Position = typename std::list<Entry>::iterator;

  void erase(Position position) {
    bytes_ -= position->bytes;
    index_.erase(position->key);
    entries_.erase(position);
  }

  std::size_t limit_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, Position> index_;
};

}  // namespace holdfast::support
