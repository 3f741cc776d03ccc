#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace holdfast {

/// Each target defines this. `SEEDS` in the environment names the folder that run.py prepared.
void fuzz(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline std::string seed_file(std::string_view name) {
  const char* folder = std::getenv("SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return std::string(folder != nullptr ? folder : ".").append("/").append(name);
}

}  // namespace holdfast

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name. Each target is one source file.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  holdfast::fuzz({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
