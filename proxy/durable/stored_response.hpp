#pragma once

#include "proxy/decision/services.hpp"

namespace holdfast::durable {

/// An upstream's answer as the store holds it: the status, header lines without credentials, a
/// blank line and the body.
std::string pack_answer(const http::ResponseHead& response, std::string_view body);

/// Answers for a completed request with what the upstream said then, if the report is an allow and
/// the answer was stored, and otherwise with its state.
decision::Ending answer_from_store(decision::Services& services, decision::LiveRequest& live,
                                   const store::Contents& contents);

}  // namespace holdfast::durable
