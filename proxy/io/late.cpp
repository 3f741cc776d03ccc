#include "proxy/io/late.hpp"

#include <dlfcn.h>

#include <stdexcept>

namespace holdfast::io {

void* find_in_library(const char* library, const char* function) {
  void* loaded = ::dlopen(library, RTLD_NOW);
  void* found = loaded != nullptr ? ::dlsym(loaded, function) : nullptr;
  if (found != nullptr) return found;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  throw std::runtime_error(std::string("a library cannot be loaded: ") + ::dlerror());
}

}  // namespace holdfast::io
