#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace holdfast::http {

/// Bytes that have been read and not yet used. It starts small and doubles while reads fill it.
class Buffer {
 public:
  /// Stays valid, even once consumed, until the next `room` or `release_if_empty`.
  [[nodiscard]] std::string_view bytes() const { return {storage_.get() + begin_, end_ - begin_}; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  void consume(std::size_t size) { begin_ += size; }

  /// Space for the next read; never empty. The reader of the bytes enforces their limit.
  std::span<char> room();
  void commit(std::size_t size) { end_ += size; }

  /// For bytes that come from no socket.
  void append(std::string_view more);
  void release_if_empty();

 private:
  struct Free {
    void operator()(char* block) const { std::allocator<char>().deallocate(block, size); }
    std::size_t size;
  };
  using Storage = std::unique_ptr<char, Free>;

  Storage storage_{nullptr, {0}};
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace holdfast::http
