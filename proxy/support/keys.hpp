#pragma once

#include <openssl/types.h>

#include <memory>

#include "formats/problems.hpp"

namespace holdfast::support {

using AsymmetricKey = std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)>;

/// These two read PEM, and throw BadFile.
AsymmetricKey read_private_key(const formats::FileRef& file);
AsymmetricKey read_public_key(const formats::FileRef& file);

}  // namespace holdfast::support
