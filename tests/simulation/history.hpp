#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "formats/json_writer.hpp"
#include "tests/simulation/machine.hpp"

namespace holdfast::simulation {

/// What everyone around the proxy saw, as JSON objects in the form that tests/faults/checker.py
/// reads.
struct History {
  /// Starts an entry at the present time.
  static json::Writer& begin(json::Writer& out) {
    return out.begin_object().key("time").raw(fmt::format("{}", Machine::get().seconds()));
  }

  std::vector<std::string> callers;
  std::vector<std::string> pdp;
  std::vector<std::string> upstream;
  std::vector<std::string> gaps;
};

}  // namespace holdfast::simulation
