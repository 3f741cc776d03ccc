#pragma once

#include "proxy/gateway/context.hpp"

namespace holdfast::gateway {

/// An upstream's answer as the store holds it: the status, header lines without credentials, a
/// blank line and the body.
std::string pack_answer(const http::Head& response, std::string_view body);

/// Answers for a completed request with what the upstream said then, if the report is an allow and
/// the answer was stored, and otherwise with its state.
io::Task<> answer_from_store(Context& context, Visit& visit, Report& report,
                             const store::Contents& contents);

}  // namespace holdfast::gateway
