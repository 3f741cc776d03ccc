#pragma once

#include <cstdint>
#include <string>

namespace holdfast::support {

/// From the kernel's generator.
std::uint64_t random_number();

/// A version 4 UUID.
std::string random_id();

}  // namespace holdfast::support
