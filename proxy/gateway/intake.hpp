#pragma once

#include <optional>

#include "proxy/gateway/visit.hpp"

namespace holdfast::gateway {

/// Turns an HTTP exchange into a request that can be asked about: canonical path, route,
/// identity, and what the operation shows the PDP.
class Intake {
 public:
  explicit Intake(Shared& shared);

  /// Nothing means that the PDP must now be asked. A ruling means that it must not: the request
  /// is refused, or its route is public.
  io::Task<std::optional<Ruling>> admit(Visit& visit);

  /// Sets the request's subject, or says why it cannot.
  io::Task<std::optional<Ruling>> identify(Visit& visit);

 private:
  io::Task<std::optional<Ruling>> apply_form_override(Visit& visit);
  io::Task<std::optional<Ruling>> prepare_question(Visit& visit) const;
  [[nodiscard]] std::string head_to_show(const Visit& visit) const;
  io::Task<std::optional<Ruling>> read_body(Visit& visit, std::size_t limit) const;
  [[nodiscard]] std::size_t body_limit(const rules::Request& request) const;
  void read_context(Visit& visit) const;

  Shared& shared_;
  std::optional<identity::Authenticator> authenticator_;
};

}  // namespace holdfast::gateway
