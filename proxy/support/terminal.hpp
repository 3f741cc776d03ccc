#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.hpp"
#include "formats/problems.hpp"

/// What commands print. Every text is escaped on its way out, so none can steer the terminal.
namespace holdfast::terminal {

enum class Tone : std::uint8_t { plain, strong, faint, good, warning, bad };

struct Cell {
  Cell(std::string_view content, Tone chosen = Tone::plain) : text(content), tone(chosen) {}
  Cell(const std::string& content) : text(content) {}
  Cell(const char* content) : text(content) {}

  std::string text;
  Tone tone = Tone::plain;
};

using Row = std::vector<Cell>;

/// Tones show only on a terminal, and not under `NO_COLOR`.
void print_line(const Row& parts = {});
/// Aligns the columns. An empty `heading` is left out.
void print_table(const Row& heading, const std::vector<Row>& rows, std::string_view indent = "");
/// After a blank line, the first few rows, and a note that `--json` has them all.
void print_some(const Row& heading, std::vector<Row> rows);
void print_json(std::string_view json);
/// For a person: an object that holds objects has a line for each member.
void print_indented(const json::Value& object);
/// One line on stderr.
void complain(std::string_view message);
/// Each on a line of stderr.
void print(const formats::Problems& problems);
void print_warnings(const formats::Problems& problems);

}  // namespace holdfast::terminal
