#pragma once

#include <string>

#include "proxy/http/message.hpp"
#include "rules/rules.hpp"

/// The identifiers that an operation's `record` chooses for the evidence.
namespace holdfast::decision {

/// How the body is read for them; `not_shown` if it is not.
rules::BodyFormat recorded_format(const rules::Request& request, const http::RequestHead& head);

/// A JSON object, or an empty text if the request has none of them.
std::string recorded_values(const rules::Request& request, rules::BodyFormat format,
                            std::string_view body);

}  // namespace holdfast::decision
