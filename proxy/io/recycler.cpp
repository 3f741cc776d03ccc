#include "proxy/io/recycler.hpp"

#include <array>
#include <cstdlib>
#include <new>
#include <utility>

#include "formats/units.hpp"

namespace holdfast::io {
namespace {

constexpr std::size_t step = 32;
constexpr std::size_t largest = 4 * kibibyte;

struct Spare {
  Spare* next;
};

struct Spares {
  std::array<Spare*, (largest / step) + 1> by_steps{};
  std::size_t room = 0;
};

constinit thread_local Spares spares;

}  // namespace

Recycling::Recycling() {
  spares.room = mebibyte;
}

Recycling::~Recycling() {
  for (Spare* next : std::exchange(spares, {}).by_steps) {
    while (next != nullptr) std::free(std::exchange(next, next->next));
  }
}

}  // namespace holdfast::io

#ifndef HOLDFAST_SANITIZED
using holdfast::io::largest;
using holdfast::io::Spare;
using holdfast::io::spares;
using holdfast::io::step;

// Every block comes from malloc, at its full rounded size, so any thread may free it or keep it.
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (size <= largest) {
    const std::size_t steps = (size + step - 1) / step;
    size = steps * step;
    if (Spare*& first = spares.by_steps[steps]; first != nullptr) {
      spares.room += size;
      __builtin_prefetch(first->next);
      return std::exchange(first, first->next);
    }
  }
  void* block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

[[gnu::noinline]] void operator delete(void* block, std::size_t size) noexcept {
  const std::size_t steps = (size + step - 1) / step;
  if (block == nullptr || size == 0 || size > largest || spares.room < largest)
    return std::free(block);
  spares.room -= steps * step;
  spares.by_steps[steps] = new (block) Spare{spares.by_steps[steps]};
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  std::free(block);
}
#endif
