#include "proxy/support/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"

namespace holdfast::terminal {
namespace {

bool shows_colour() {
  static const bool shows = [] {
    const auto variable = [](const char* name) {
      const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets one.
      return std::string_view(value == nullptr ? "" : value);
    };
    return ::isatty(STDOUT_FILENO) == 1 && variable("NO_COLOR").empty() &&
           variable("TERM") != "dumb";
  }();
  return shows;
}

std::string rendered(const Cell& cell) {
  constexpr auto codes = std::to_array<std::string_view>({"", "1", "2", "32", "33", "31"});
  std::string shown = text::printable(cell.text);
  if (cell.tone == Tone::plain || !shows_colour()) return shown;
  return fmt::format("\033[{}m{}\033[0m", codes.at(static_cast<std::size_t>(cell.tone)), shown);
}

std::size_t width(const Cell& cell) {
  const auto starts_character = [](char c) {
    return (static_cast<unsigned char>(c) & 0xc0U) != 0x80;
  };
  return std::ranges::count_if(text::printable(cell.text), starts_character);
}

void print_members(const json::Value& object, const std::string& indent) {
  for (const json::Value& member : object.children) {
    const auto is_object = [](const json::Value& value) { return value.is(json::Kind::object); };
    const std::string key = indent + json::Writer().string(member.key).str() + ": ";
    const char* comma = &member == &object.children.back() ? "" : ",";
    if (!is_object(member) || std::ranges::none_of(member.children, is_object)) {
      print_line({key, json::Writer().value(member).str(), comma});
      continue;
    }
    print_line({key, "{"});
    print_members(member, indent + "  ");
    print_line({indent, "}", comma});
  }
}

}  // namespace

void print_line(const Row& parts) {
  std::string line;
  for (const Cell& part : parts) line += rendered(part);
  fmt::print("{}\n", line);
}

void print_table(const Row& heading, const std::vector<Row>& rows, std::string_view indent) {
  // One caller's long name must not push every other row off the screen.
  constexpr std::size_t widest_padded = 64;
  std::vector<std::size_t> widths;
  const auto measure = [&](const Row& row) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(width(row[i]), widest_padded));
  };
  const auto print = [&](const Row& row, bool is_heading) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += rendered(is_heading ? Cell(row[i].text, Tone::faint) : row[i]);
      line.append(2 + widths[i] - std::min(widths[i], width(row[i])), ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  };
  measure(heading);
  std::ranges::for_each(rows, measure);
  if (!heading.empty()) print(heading, true);
  for (const Row& row : rows) print(row, false);
}

void print_some(const Row& heading, std::vector<Row> rows) {
  constexpr std::size_t most_shown = 20;
  if (rows.empty()) return;
  const std::size_t hidden = rows.size() - std::min(rows.size(), most_shown);
  rows.resize(rows.size() - hidden);
  print_line();
  print_table(heading, rows, "  ");
  if (hidden > 0) print_line({fmt::format("  and {} more; --json lists them all", hidden)});
}

void print_indented(const json::Value& object) {
  print_line({"{"});
  print_members(object, "  ");
  print_line({"}"});
}

// JSON itself escapes only the controls below a space.
void print_json(std::string_view json) {
  std::string out;
  while (!json.empty()) {
    const std::size_t size = json.front() == '\x7f' ? 1 : text::wide_control_size(json);
    if (size == 0) {
      out += json.front();
      json.remove_prefix(1);
      continue;
    }
    unsigned code = static_cast<unsigned char>(json[0]) & (size == 1 ? 0x7fU : 0x1fU);
    for (const char next : json.substr(1, size - 1))
      code = (code << 6U) | (static_cast<unsigned char>(next) & 0x3fU);
    out += fmt::format("\\u{:04x}", code);
    json.remove_prefix(size);
  }
  fmt::print("{}\n", out);
}

void print_warnings(const formats::Problems& problems) {
  for (const auto& [where, message] : problems.warnings())
    fmt::print(stderr, "{}\n", formats::Problem{where, "warning: " + message}.to_string());
}

void print(const formats::Problems& problems) {
  print_warnings(problems);
  for (const formats::Problem& problem : problems.sorted())
    fmt::print(stderr, "{}\n", problem.to_string());
}

void complain(std::string_view message) {
  fmt::print(stderr, "holdfast: {}\n", text::printable(message));
}

}  // namespace holdfast::terminal
