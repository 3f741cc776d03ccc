#include "proxy/http/head.hpp"

// Beast's header needs this one and does not include it.
#include <ostream>

#include <array>
#include <boost/beast/http/status.hpp>
#include <ctime>

namespace holdfast::http {

std::string_view Head::operator[](std::string_view name) const {
  for (const Field& field : fields) {
    if (text::equal_ignoring_case(field.name, name)) return field.value;
  }
  return {};
}

std::size_t Head::count(std::string_view name) const {
  return static_cast<std::size_t>(std::ranges::count_if(
      fields, [&](const Field& field) { return text::equal_ignoring_case(field.name, name); }));
}

bool is_safe(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "OPTIONS" || method == "TRACE";
}

void append_date(std::string& out) {
  thread_local std::time_t written_for = 0;
  thread_local std::array<char, 32> written{};
  if (const std::time_t second = std::time(nullptr); second != written_for) {
    std::tm utc{};
    if (gmtime_r(&second, &utc) == nullptr ||
        std::strftime(written.data(), written.size(), "%a, %d %b %Y %T GMT", &utc) == 0)
      return;
    written_for = second;
  }
  append_field(out, "Date", written.data());
}

std::string_view reason_phrase(int status) {
  namespace beast = boost::beast::http;
  return beast::obsolete_reason(beast::int_to_status(static_cast<unsigned>(status)));
}

}  // namespace holdfast::http
