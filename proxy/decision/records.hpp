#pragma once

#include <string>

#include "proxy/decision/report.hpp"

/// Evidence records, as JSON objects that start with `event`.
namespace holdfast::decision {

/// The most that a record shows of any one text that a caller chooses.
inline constexpr std::size_t longest_recorded = 512;

void write_resource(const rules::Request& request, json::Writer& out);

/// The members that say who asked for what.
void write_request(const rules::Request& request, json::Writer& out);

std::string decision_record(const DecisionContext& context, const Report& report,
                            bool is_shadow = false);

/// How a request ended whose decision was recorded earlier.
std::string execution_record(const DecisionContext& context, const Report& report);

}  // namespace holdfast::decision
