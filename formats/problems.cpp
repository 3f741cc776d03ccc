#include "formats/problems.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/text.hpp"

namespace holdfast::formats {
namespace {

std::vector<Problem> in_file_order(std::vector<Problem> problems) {
  std::ranges::sort(problems);
  problems.erase(std::ranges::unique(problems).begin(), problems.end());
  return problems;
}

}  // namespace

std::string Problem::to_string() const {
  if (where.line == 0) return text::printable(fmt::format("{}: {}", where.file, message));
  return text::printable(
      fmt::format("{}:{}:{}: {}", where.file, where.line, where.column, message));
}

void Problems::add(Location where, std::string message) {
  found_.push_back({std::move(where), std::move(message)});
}

void Problems::warn(Location where, std::string message) {
  warnings_.push_back({std::move(where), std::move(message)});
}

std::vector<Problem> Problems::sorted() const {
  return in_file_order(found_);
}

std::vector<Problem> Problems::warnings() const {
  return in_file_order(warnings_);
}

}  // namespace holdfast::formats
