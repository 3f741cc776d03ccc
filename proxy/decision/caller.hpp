#pragma once

#include "proxy/support/fair_quota.hpp"
#include "rules/outage.hpp"
#include "rules/request.hpp"

/// Whom a request is charged to, for all that callers share.
namespace holdfast::decision {

using Account = support::FairQuota::Account;
using Share = support::FairQuota::Share;

/// All whose requests were refused before they were known. They can have any number of addresses.
inline constexpr rules::CallerId strangers = 1;
/// Re-evaluations and reviews, which no caller waits for.
inline constexpr rules::CallerId background = 0;

rules::CallerId caller_id(const rules::Subject& subject);
/// Its subject or, without one, its client's address.
rules::CallerId caller_id(const rules::Request& request);
rules::CallerId address_id(const rules::Request& request);

}  // namespace holdfast::decision
