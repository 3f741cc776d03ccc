#include "proxy/support/base64.hpp"

#include <openssl/evp.h>
#include <algorithm>

#include "formats/text.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::support {

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(raw(text), raw(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  const std::size_t padding = text.size() - digits.size();
  if (text.size() % 4 != 0 || padding > 2 || !text::is_word(digits, "+/")) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  EVP_DecodeBlock(raw(bytes), raw(text), static_cast<int>(text.size()));
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::optional<std::string> from_base64url(std::string_view text) {
  if (text.empty()) return "";
  std::string padded(text);
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  padded.append((4 - (text.size() % 4)) % 4, '=');
  std::optional<std::string> bytes = from_base64(padded);
  if (bytes && to_base64url(*bytes) != text) bytes.reset();
  return bytes;
}

}  // namespace holdfast::support
