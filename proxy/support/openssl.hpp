#pragma once

#include <openssl/bio.h>
#include <openssl/err.h>

#include <string>
#include <string_view>

#include "proxy/support/c_library.hpp"

namespace holdfast::support {

using Bio = Owned<BIO, BIO_free>;

inline Bio reading(std::string_view bytes) {
  return Bio(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

/// A password callback that has none, so that OpenSSL never prompts on the terminal.
inline int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) {
  return -1;
}

/// The first reason in this thread's OpenSSL error queue, which is left empty.
inline std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection closed";
}

}  // namespace holdfast::support
