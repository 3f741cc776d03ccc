#pragma once

#include "proxy/decision/services.hpp"

namespace holdfast::durable {

/// An upstream's answer as the store holds it: the status, header lines without credentials, a
/// blank line and the body.
std::string pack_answer(const http::Head& response, std::string_view body);

/// Answers for a completed request with what the upstream said then, if the report is an allow and
/// the answer was stored, and otherwise with its state.
net::Task<> answer_from_store(Services& services, LiveRequest& live, Report& report,
                             const store::Contents& contents);

}  // namespace holdfast::durable
