#pragma once

#include <functional>

#include "proxy/decision/services.hpp"

namespace holdfast::recovery {

/// An approval, with the rules that it was checked against and the records of it.
struct Approved {
  rules::Approval approval;
  std::shared_ptr<decision::WorkerRuleSet> worker_rules;
  std::string decision_id;
  /// Commits with the claim, so the approval covers that one attempt.
  std::string evidence;
  store::Action action;
};

/// These two ask about a waiting request again, through the same decision path as a live one, and
/// act on the answer. They have no way to grant: only the PDP's allow or an approval carries a
/// permit.
///
/// `on_its_way` is called once the request has been sent, so that the next can follow in order.
net::Task<> reevaluate(decision::Services& services, const store::Contents& contents,
                       const std::function<void()>& on_its_way);
net::Task<decision::Report> reevaluate_approved(decision::Services& services,
                                                const store::Contents& contents,
                                                const Approved& approved);

}  // namespace holdfast::recovery
