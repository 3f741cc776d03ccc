#pragma once

#include <optional>

#include "proxy/decision/live_request.hpp"

namespace holdfast::gateway {

/// Turns an HTTP exchange into a request that can be asked about: canonical path, route,
/// identity, and what the operation shows the PDP.
class Intake {
 public:
  explicit Intake(Shared& shared);

  /// Nothing means that the PDP must now be asked. A ruling means that it must not: the request
  /// is refused, or its route is public.
  net::Task<std::optional<Result>> admit(LiveRequest& live);

  /// Sets the request's subject, or says why it cannot.
  net::Task<std::optional<Result>> identify(LiveRequest& live);

 private:
  net::Task<std::optional<Result>> apply_form_override(LiveRequest& live);
  net::Task<std::optional<Result>> prepare_question(LiveRequest& live) const;
  [[nodiscard]] std::string head_to_show(const LiveRequest& live) const;
  net::Task<std::optional<Result>> read_body(LiveRequest& live, std::size_t limit) const;
  [[nodiscard]] std::size_t body_limit(const rules::Request& request) const;
  void read_context(LiveRequest& live) const;

  Shared& shared_;
  std::optional<identity::Authenticator> authenticator_;
};

}  // namespace holdfast::gateway
