#include "proxy/http/cookies.hpp"

#include "formats/text.hpp"

namespace holdfast::http {
namespace {

/// Calls `visit` with each cookie's name, its value, and the whole pair.
template <class Visit>
void for_each_cookie(const Headers& headers, Visit visit) {
  for (auto [field, pairs] : headers) {
    if (!text::equal_ignoring_case(field, "cookie")) continue;
    while (!pairs.empty()) {
      const std::string_view pair = text::trimmed(text::take_until(pairs, ';'));
      std::string_view value = pair;
      const std::string_view name = text::trimmed(text::take_until(value, '='));
      if (!pair.empty()) visit(name, text::trimmed(value), pair);
    }
  }
}

}  // namespace

std::vector<std::string_view> cookie_values(const Headers& headers, std::string_view name) {
  std::vector<std::string_view> values;
  for_each_cookie(headers,
                  [&](std::string_view own, std::string_view value, std::string_view /*pair*/) {
                    if (text::equal_ignoring_case(own, name) && !value.empty())
                      values.push_back(value);
                  });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

void remove_cookie(Headers& headers, std::string_view name) {
  if (cookie_values(headers, name).empty()) return;
  std::string others;
  for_each_cookie(headers,
                  [&](std::string_view own, std::string_view /*value*/, std::string_view pair) {
                    if (!text::equal_ignoring_case(own, name))
                      text::append(others, others.empty() ? "" : "; ", pair);
                  });
  headers.remove("cookie");
  if (!others.empty()) headers.add("Cookie", others);
}

}  // namespace holdfast::http
