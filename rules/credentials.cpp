#include "rules/credentials.hpp"

#include <array>
#include <functional>

#include "formats/text.hpp"

namespace holdfast::rules {

bool is_credential(std::string_view header) {
  constexpr auto endings = std::to_array<std::string_view>({"auth",
                                                            "authorization",
                                                            "authentication",
                                                            "cookie",
                                                            "cookie2",
                                                            "token",
                                                            "secret",
                                                            "password",
                                                            "session",
                                                            "sessionid",
                                                            "credential",
                                                            "credentials",
                                                            "jwt",
                                                            "oidc",
                                                            "assertion",
                                                            "signature",
                                                            "csrf",
                                                            "xsrf",
                                                            "otp",
                                                            "apikey",
                                                            "api-key",
                                                            "access-key",
                                                            "subscription-key",
                                                            "private-key",
                                                            "functions-key"});
  std::string words = text::lowered(header) + '-';
  std::ranges::replace_if(words, std::not_fn(text::is_alphanumeric), '-');
  return std::ranges::any_of(endings, [&](std::string_view ending) {
    return words.find(std::string(ending) + '-') != std::string::npos;
  });
}

}  // namespace holdfast::rules
