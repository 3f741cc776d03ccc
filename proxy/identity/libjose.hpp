#pragma once

extern "C" {
#include <jose/b64.h>
#include <jose/jwk.h>
#include <jose/jws.h>
#include <jose/openssl.h>
}

#include "proxy/io/late.hpp"

/// The functions of libjose.so.0 that are used here. These names hide the library's own.
namespace holdfast::identity {

inline constexpr io::Symbol library_file = "libjose.so.0";

// NOLINTBEGIN(readability-identifier-naming): the library's names.
HOLDFAST_LATE(library_file, jose_b64_dec_buf);
HOLDFAST_LATE(library_file, jose_b64_enc);
HOLDFAST_LATE(library_file, jose_cfg);
HOLDFAST_LATE(library_file, jose_cfg_decref);
HOLDFAST_LATE(library_file, jose_cfg_set_err_func);
HOLDFAST_LATE(library_file, jose_jwk_thp);
HOLDFAST_LATE(library_file, jose_jws_sig);
HOLDFAST_LATE(library_file, jose_jws_ver);
HOLDFAST_LATE(library_file, jose_openssl_jwk_from_EVP_PKEY);
HOLDFAST_LATE(library_file, jose_openssl_jwk_to_EVP_PKEY);

// NOLINTEND(readability-identifier-naming)

}  // namespace holdfast::identity
