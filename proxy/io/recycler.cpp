#include "proxy/io/recycler.hpp"

#include <array>
#include <new>
#include <utility>

namespace holdfast::io {
namespace {

constexpr std::size_t step = 128;
constexpr std::size_t largest = 4096;
#ifdef __SANITIZE_ADDRESS__
// Reuse would hide a use after free.
constexpr std::size_t most_kept_bytes = 0;
#else
constexpr std::size_t most_kept_bytes = std::size_t{1024} * 1024;
#endif

struct Spare {
  Spare* next;
};

struct Spares {
  Spares() = default;
  Spares(const Spares&) = delete;
  Spares& operator=(const Spares&) = delete;
  ~Spares() {
    for (Spare*& first : by_size) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
  }

  std::array<Spare*, (largest / step) + 1> by_size{};
  std::size_t bytes = 0;
};

thread_local Spares spares;

constexpr std::size_t steps_in(std::size_t size) {
  return (size + step - 1) / step;
}

}  // namespace

void* take_block(std::size_t size) {
  if (size > largest) return ::operator new(size);
  Spare*& first = spares.by_size[steps_in(size)];
  if (first == nullptr) return ::operator new(steps_in(size) * step);
  spares.bytes -= steps_in(size) * step;
  return std::exchange(first, first->next);
}

void recycle_block(void* block, std::size_t size) noexcept {
  if (size > largest || spares.bytes + size > most_kept_bytes) return ::operator delete(block);
  Spare*& first = spares.by_size[steps_in(size)];
  spares.bytes += steps_in(size) * step;
  first = new (block) Spare{first};
}

}  // namespace holdfast::io
