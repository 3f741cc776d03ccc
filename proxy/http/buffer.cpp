#include "proxy/http/buffer.hpp"

#include <algorithm>

#include "formats/units.hpp"

namespace holdfast::http {

std::span<char> Buffer::room() {
  constexpr std::size_t first_size = 4 * kibibyte;
  constexpr std::size_t streaming_size = 64 * kibibyte;
  if (end_ == capacity_) {
    const std::string_view kept = bytes();
    if (capacity_ < streaming_size || kept.size() > capacity_ / 2) {
      capacity_ =
          capacity_ == 0 ? first_size : std::max(kept.empty() ? streaming_size : 0, capacity_ * 2);
      Storage larger(std::allocator<char>().allocate(capacity_), {capacity_});
      std::ranges::copy(kept, larger.get());
      storage_ = std::move(larger);
    } else {
      std::ranges::copy(kept, storage_.get());
    }
    begin_ = 0;
    end_ = kept.size();
  } else if (empty()) {
    begin_ = end_ = 0;
  }
  return {storage_.get() + end_, capacity_ - end_};
}

void Buffer::append(std::string_view more) {
  while (!more.empty()) {
    const std::span<char> space = room();
    const std::size_t copied = more.copy(space.data(), space.size());
    commit(copied);
    more.remove_prefix(copied);
  }
}

void Buffer::release_if_empty() {
  if (empty()) *this = Buffer();
}

}  // namespace holdfast::http
