#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "formats/units.hpp"

namespace holdfast::snapshot {

inline constexpr std::size_t largest_archive = 8 * mebibyte;
inline constexpr std::size_t largest_expansion = 32 * mebibyte;
inline constexpr std::size_t most_files = 10'000;

/// A bundle that must not be used. The message names the cause.
class Refused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Without a leading `/` or `./`. `opa build -b ../policy` makes names that start with `..`, which
/// do no harm, since no file is ever written under its name.
std::string normal_name(std::string_view name);

/// Contents by `normal_name`.
using Files = std::map<std::string, std::string, std::less<>>;

/// Reads the regular files of a gzipped tar into memory; nothing touches the disk. Throws Refused.
Files unpack(std::string_view archive);

std::string pack(const Files& files);

}  // namespace holdfast::snapshot
