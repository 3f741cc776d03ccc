#include "proxy/io/random.hpp"

#include <array>
#include <string_view>

#include "proxy/io/descriptor.hpp"

namespace holdfast::io {

std::uint64_t random_number() {
  // As much as one getentropy call gives.
  thread_local std::array<std::uint64_t, 32> stock{};
  thread_local std::size_t left = 0;
  if (left == 0) {
    if (::getentropy(stock.data(), sizeof stock) != 0) throw_errno("cannot read random bytes");
    left = stock.size();
  }
  return stock.at(--left);
}

std::string random_id() {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string id = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  std::uint64_t bits = 0;
  unsigned digits_left = 0;
  for (char& place : id) {
    if (place != 'x' && place != 'y') continue;
    if (digits_left == 0) {
      bits = random_number();
      digits_left = 16;
    }
    place = digits[place == 'x' ? bits % 16 : 8 + (bits % 4)];
    bits /= 16;
    --digits_left;
  }
  return id;
}

}  // namespace holdfast::io
