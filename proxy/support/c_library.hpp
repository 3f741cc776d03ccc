#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace holdfast::support {

template <auto Free>
struct Freeing {
  template <class T>
  void operator()(T* pointer) const {
    Free(pointer);
  }
};

/// Owns a pointer from a C library.
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;

/// C libraries spell bytes as unsigned.
inline const unsigned char* raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.begin());
}
inline unsigned char* raw(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace holdfast::support
