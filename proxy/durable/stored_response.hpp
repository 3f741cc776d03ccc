#pragma once

#include "proxy/decision/services.hpp"
#include "proxy/durable/stored_request.hpp"

namespace holdfast::durable {

/// An upstream's answer as the store holds it: the status, header lines without credentials, a
/// blank line and the body.
std::string pack_answer(const http::ResponseHead& response, std::string_view body,
                        const http::Headers& trailers);

/// Answers for a completed request with what the upstream said then, if the report is an allow and
/// the answer was stored, and otherwise with its state.
decision::Ending answer_from_store(decision::Services& services, decision::LiveRequest& live,
                                   const store::Contents& contents);

/// The answer may hold protected data, so this first asks the original question again, for the
/// caller as they are now.
net::Task<decision::Ending> answer_if_allowed_now(decision::Services& services,
                                                  decision::LiveRequest& live,
                                                  StoredRequest& original,
                                                  const store::Contents& contents);

}  // namespace holdfast::durable
