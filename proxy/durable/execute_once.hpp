#pragma once

#include "proxy/decision/services.hpp"

/// What can become of a live request that may execute only once. In each case, one that repeats an
/// earlier request is answered as that instead.
namespace holdfast::durable {

/// How long a request may wait in the store, and what it is told if that time passes.
struct Wait {
  Duration longest;
  std::string_view expiry_reason;
};

/// Nothing if the outage rule does not let this request wait.
std::optional<Wait> permitted_wait(const decision::LiveRequest& live);

/// Claims it in the store, sends it, and stores the response.
net::Task<decision::Ending> execute_once(decision::Services& services, decision::LiveRequest& live,
                                         rules::Permit permit);

/// Stores it until the PDP can decide.
net::Task<decision::Ending> defer(decision::Services& services, decision::LiveRequest& live,
                                  Wait wait);

/// Stores it until the PDP, or a member of the rule's authority, decides.
net::Task<decision::Ending> escalate(decision::Services& services, decision::LiveRequest& live,
                                     Wait wait);

net::Task<decision::Ending> refuse_unless_repeated(decision::Services& services,
                                                   decision::LiveRequest& live);

}  // namespace holdfast::durable
