#include "proxy/store/keyring.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "formats/text.hpp"
#include "proxy/support/base64.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/openssl.hpp"

namespace holdfast::store {
namespace {

using support::raw;

constexpr char plain_mark = 0;
constexpr char encrypted_mark = 1;
constexpr std::size_t key_size = 32;
constexpr int nonce_size = 12;
constexpr int tag_size = 16;

enum class Direction : std::uint8_t { decrypt, encrypt };

/// Fills `tag` when encrypting, and checks it when decrypting.
std::optional<std::string> run_gcm(Direction direction, std::string_view key,
                                   std::string_view nonce, std::string_view place,
                                   std::string_view input, std::string& tag) {
  const bool encrypts = direction == Direction::encrypt;
  const support::Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> owned(EVP_CIPHER_CTX_new());
  EVP_CIPHER_CTX* cipher = owned.get();
  std::string output(input.size(), '\0');
  int size = 0;
  const bool succeeded =
      cipher != nullptr &&
      EVP_CipherInit(cipher, EVP_aes_256_gcm(), raw(key), raw(nonce), encrypts ? 1 : 0) == 1 &&
      EVP_CipherUpdate(cipher, nullptr, &size, raw(place), static_cast<int>(place.size())) == 1 &&
      EVP_CipherUpdate(cipher, raw(output), &size, raw(input), static_cast<int>(input.size())) ==
          1 &&
      (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, tag_size, tag.data()) == 1) &&
      EVP_CipherFinal_ex(cipher, raw(output) + size, &size) == 1 &&
      (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, tag_size, tag.data()) == 1);
  if (!succeeded) return std::nullopt;
  return output;
}

}  // namespace

Keyring::Keyring(const formats::FileRef& file) {
  for (const std::string& line : support::read_secret_lines(file)) {
    std::optional<std::string> key = support::from_base64(line);
    if (!key || key->size() != key_size) {
      throw support::BadFile(file,
                             fmt::format("must hold 32 bytes in base64 on each line, and key {} "
                                         "is not that; try: openssl rand -base64 32",
                                         keys_.size() + 1));
    }
    keys_.push_back(std::move(*key));
  }
}

std::string Keyring::seal(std::string_view plain, std::string_view place) const {
  if (keys_.empty()) return std::string(1, plain_mark).append(plain);
  std::string nonce(nonce_size, '\0');
  std::string tag(tag_size, '\0');
  const auto encrypted = RAND_bytes(raw(nonce), nonce_size) == 1
                             ? run_gcm(Direction::encrypt, keys_.front(), nonce, place, plain, tag)
                             : std::nullopt;
  if (!encrypted) throw std::runtime_error("cannot encrypt: " + support::take_openssl_error());
  std::string sealed(1, encrypted_mark);
  text::append(sealed, nonce, *encrypted, tag);
  return sealed;
}

std::optional<std::string> Keyring::unseal(std::string_view sealed, std::string_view place) const {
  if (sealed.starts_with(plain_mark)) return std::string(sealed.substr(1));
  if (!sealed.starts_with(encrypted_mark) || sealed.size() < 1 + nonce_size + tag_size)
    return std::nullopt;
  const std::string_view nonce = sealed.substr(1, nonce_size);
  const std::string_view encrypted =
      sealed.substr(1 + nonce_size, sealed.size() - 1 - nonce_size - tag_size);
  std::string tag(sealed.substr(sealed.size() - tag_size));
  for (const std::string& key : keys_) {
    if (auto plain = run_gcm(Direction::decrypt, key, nonce, place, encrypted, tag)) return plain;
  }
  return std::nullopt;
}

}  // namespace holdfast::store
