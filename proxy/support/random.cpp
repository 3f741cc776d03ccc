#include "proxy/support/random.hpp"

#include <array>
#include <bit>
#include <string_view>

#include "proxy/support/descriptor.hpp"

namespace holdfast::support {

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
  constexpr std::array<std::uint8_t, 16> places{0,  2,  4,  6,  9,  11, 14, 16,
                                                19, 21, 24, 26, 28, 30, 32, 34};
  auto bytes =
      std::bit_cast<std::array<std::uint8_t, 16>>(std::array{random_number(), random_number()});
  // The version and the variant (RFC 9562, section 5.4).
  bytes[6] = static_cast<std::uint8_t>(0x40 + (bytes[6] % 0x10));
  bytes[8] = static_cast<std::uint8_t>(0x80 + (bytes[8] % 0x40));
  std::string id(36, '-');
  char* const out = id.data();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    out[places[i]] = digits[bytes[i] / 16];
    out[places[i] + 1] = digits[bytes[i] % 16];
  }
  return id;
}

}  // namespace holdfast::support
