#pragma once

#include <optional>
#include <string>

#include "proxy/decision/live_request.hpp"
#include "proxy/store/requests.hpp"

/// A request as the store holds it: one line of JSON, the outgoing head, and the body.
namespace holdfast::durable {

/// Leaves credentials out, unless the rule keeps them or shows them to the PDP. A request that is
/// not `for_replay` is stored only to be asked about again, so its body is left out too unless the
/// PDP is shown it.
std::string pack(const decision::LiveRequest& live, const decision::Shared& shared,
                 bool for_replay);

/// A stored request, made into a question under the rules in force now. Its operation is always
/// the stored one, whatever its path would match today.
class StoredRequest {
 public:
  StoredRequest(const store::Contents& contents,
                std::shared_ptr<decision::WorkerRuleSet> worker_rules, pdp::Attempt attempt);

  /// The head to send, before the authority is added.
  [[nodiscard]] http::RequestHead outgoing_head() const;
  [[nodiscard]] std::string_view body() const { return body_; }

  [[nodiscard]] const http::Headers& trailers() const { return trailers_; }

  /// `packed` as it would have been stored had it run at once. Nothing if that is no smaller.
  [[nodiscard]] std::optional<std::string> without_body(std::string_view packed) const;

  /// Whether an allow for a repeat is also one for this: the PDP was shown the same headers.
  [[nodiscard]] bool is_asked_like(const rules::Request& other) const;

  /// Of the body that was sent, even if that is not stored.
  [[nodiscard]] const std::string& body_sha256() const { return body_sha256_; }

  decision::DecisionContext context;
  /// Set if it cannot be asked about as it is.
  std::optional<decision::Result> obstacle;

 private:
  std::optional<decision::Result> unpack(std::string_view packed);
  void capture_anew();

  http::RequestHead head_;
  std::string body_;
  http::Headers trailers_;
  std::string body_sha256_;
  bool keeps_credentials_ = false;
};

rules::CannotDetermine unreadable();

/// The rules have changed under a stored request. That does not end it, since they can change back.
rules::CannotDetermine no_longer_askable();

}  // namespace holdfast::durable
