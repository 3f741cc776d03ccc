#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/json.hpp"

namespace holdfast::diagnosis {

/// Keys from the top of a document down. A key that is only known when the policy runs is `*`.
using RegoPath = std::vector<std::string>;

/// The parts of `input` that the rule at `decision` reads, itself or through other rules. `modules`
/// is the result of OPA's `/v1/policies`. It follows variables, functions and `object.get`, and
/// misses what is reached in any other way, such as with `walk`.
std::set<RegoPath> inputs_read(const json::Value& modules, const RegoPath& decision);

}  // namespace holdfast::diagnosis
