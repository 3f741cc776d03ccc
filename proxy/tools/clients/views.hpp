#pragma once

#include "formats/json.hpp"

/// The admin API's answers, printed for a person.
namespace holdfast::clients {

void print_status(const json::Value& status);
void print_requests(const json::Value& page);
void print_request(const json::Value& request);
void print_findings(const json::Value& page);
void print_finding(const json::Value& finding);
void print_replay(const json::Value& replay);

}  // namespace holdfast::clients
