// Stands in for libFuzzer: gives a target each file in the folder that the last argument names.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size);

int main(int count, char** arguments) {
  int replayed = 0;
  for (const auto& seed : std::filesystem::directory_iterator(std::span(arguments, count).back())) {
    std::ifstream file(seed.path(), std::ios::binary);
    const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    ++replayed;
  }
  std::cerr << "DONE, seeds replayed: " << replayed << '\n';
  return replayed > 0 ? 0 : 1;
}
