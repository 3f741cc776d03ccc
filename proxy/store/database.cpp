#include "proxy/store/database.hpp"

#include <fmt/core.h>

#include "formats/text.hpp"

namespace holdfast::store {

std::optional<std::int64_t> Row::optional_number() {
  return text::to_number<std::int64_t>(text());
}

std::string in_dialect(std::string_view sql, std::string_view now, std::string_view blob) {
  return fmt::format(fmt::runtime(sql), fmt::arg("now", now), fmt::arg("blob", blob));
}

}  // namespace holdfast::store
