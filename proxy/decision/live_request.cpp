#include "proxy/decision/live_request.hpp"

namespace holdfast::decision {

std::optional<http::Failure> LiveRequest::check_still_wanted() {
  using Kind = http::Failure::Kind;
  if (caller.was_cancelled()) return http::Failure(Kind::cancelled, "the caller cancelled it");
  if (http::spend_timeout(caller.head().headers, support::now() - context.started,
                          outgoing.headers))
    return std::nullopt;
  return http::Failure(Kind::callers_deadline,
                       "The call's own timeout passed before it could be sent.");
}

}  // namespace holdfast::decision
