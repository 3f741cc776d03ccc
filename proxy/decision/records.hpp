#pragma once

#include <string>

#include "proxy/decision/report.hpp"

/// Evidence records, as JSON objects that start with `event`.
namespace holdfast::decision {

/// The most that a record shows of any one text that a caller chooses.
inline constexpr std::size_t longest_recorded = 512;
/// Stands for a value whose name says that it is a secret.
inline constexpr std::string_view hidden = "[hidden]";

void write_resource(const rules::Request& request, json::Writer& out);
/// The request's `path`, or its route if a parameter such as `{token}` holds a secret.
std::string_view without_secrets(std::string_view path, const rules::Request& request);

/// The members that say who asked for what.
void write_request(const rules::Request& request, json::Writer& out);

std::string decision_record(const DecisionContext& context, const Report& report,
                            bool is_shadow = false);

/// How a request ended whose decision was recorded earlier.
std::string execution_record(const DecisionContext& context, const Report& report);

}  // namespace holdfast::decision
