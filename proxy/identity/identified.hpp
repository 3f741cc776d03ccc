#pragma once

#include <memory>
#include <string_view>
#include <variant>

#include "rules/request.hpp"
#include "rules/result.hpp"

namespace holdfast::identity {

using SubjectPtr = std::shared_ptr<const rules::Subject>;

/// Who is calling; or that the credential is bad; or that it could not be checked.
using Identified = std::variant<SubjectPtr, rules::Rejection, rules::CannotDetermine>;

/// The issuers of subjects that come without a token.
inline constexpr std::string_view api_key_issuer = "holdfast:api-key";
inline constexpr std::string_view trusted_header_issuer = "holdfast:trusted-header";
inline constexpr std::string_view certificate_issuer = "holdfast:client-certificate";

inline rules::Rejection unauthenticated(std::string_view detail) {
  return {401, std::string(detail)};
}

}  // namespace holdfast::identity
