#include "rules/credentials.hpp"

#include <array>
#include <functional>

#include "formats/text.hpp"

namespace holdfast::rules {

bool is_credential(std::string_view header) {
  constexpr auto secret_endings = std::to_array<std::string_view>(
      {"auth",    "authorization", "authentication", "cookie",      "cookie2",
       "token",   "key",           "secret",         "password",    "passphrase",
       "session", "sessionid",     "credential",     "credentials", "jwt",
       "dpop",    "assertion",     "signature",      "csrf",        "xsrf",
       "otp",     "oidcdata"});
  constexpr auto harmless_endings =
      std::to_array<std::string_view>({"idempotencykey", "partitionkey", "routingkey", "cachekey",
                                       "pagetoken", "continuationtoken", "nexttoken", "locktoken"});
  std::string name = text::lowered(header);
  std::erase_if(name, std::not_fn(text::is_alphanumeric));
  const auto ends_it = [&](std::string_view ending) { return name.ends_with(ending); };
  return std::ranges::any_of(secret_endings, ends_it) &&
         std::ranges::none_of(harmless_endings, ends_it);
}

}  // namespace holdfast::rules
