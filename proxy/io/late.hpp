#pragma once

#include <algorithm>
#include <array>
#include <string>

/// libpq, libarchive and libjose bring thirty more libraries, which would double the time to start
/// and add a quarter to the memory. So each is loaded when it is first called.
namespace holdfast::io {

/// A name, as a template's argument.
struct Symbol {
  consteval Symbol(const char* name) {
    std::copy_n(name, std::char_traits<char>::length(name), letters.begin());
  }
  std::array<char, 48> letters{};
};

/// Throws std::runtime_error, which names the library that is missing.
void* find_in_library(const char* library, const char* function);

template <class Function, Symbol Library, Symbol Name>
struct Late;

template <class Result, class... Parameters, Symbol Library, Symbol Name>
struct Late<Result(Parameters...), Library, Name> {
  Result operator()(Parameters... arguments) const {
    static const auto function = reinterpret_cast<Result (*)(Parameters...)>(
        find_in_library(Library.letters.data(), Name.letters.data()));
    return function(arguments...);
  }
};

}  // namespace holdfast::io

/// Declares something that is called like the C function `name`.
#define HOLDFAST_LATE(library, name) \
  inline constexpr io::Late<decltype(::name), library, #name> name
