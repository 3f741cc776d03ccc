#pragma once

#include <optional>
#include <variant>

#include "proxy/decision/live_request.hpp"
#include "proxy/gateway/header_policy.hpp"
#include "proxy/gateway/repeat_check.hpp"

namespace holdfast::gateway {

/// Makes a caller's request into one that can be asked about: canonical path, route, identity, and
/// what the operation shows the PDP.
class Intake {
 public:
  struct AskThePdp {};
  /// It is under `/.holdfast/`, and its caller is identified.
  struct ForTheProxy {};
  /// A browser's question before it calls `/.holdfast/`, from an origin under `cors`.
  struct Preflight {};
  /// A `Result` is a refusal, or the permit of a public route.
  using Admission = std::variant<AskThePdp, ForTheProxy, Preflight, decision::Result>;
  /// Why a step stopped the request, if it did.
  using Refusal = std::optional<decision::Result>;

  Intake(decision::Shared& shared, store::Store& store);

  net::Task<Admission> admit(decision::LiveRequest& live);

  /// Sets the request's subject.
  net::Task<Refusal> identify(decision::LiveRequest& live);

 private:
  void read_context(decision::LiveRequest& live) const;
  void prepare_outgoing(decision::LiveRequest& live) const;
  [[nodiscard]] bool is_unwanted_trailer(const decision::LiveRequest& live,
                                         std::string_view name) const;
  net::Task<Refusal> apply_form_override(decision::LiveRequest& live);
  net::Task<Refusal> look_for_repeat(decision::LiveRequest& live, RepeatCheck check);
  net::Task<Refusal> read_body(decision::LiveRequest& live, std::size_t limit) const;
  [[nodiscard]] std::size_t body_limit(const rules::Request& request) const;

  decision::Shared& shared_;
  store::Store& store_;
  HeaderPolicy headers_;
  std::optional<identity::Authenticator> authenticator_;
};

}  // namespace holdfast::gateway
