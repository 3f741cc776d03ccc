#pragma once

#include "proxy/decision/decision_context.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::durable {

/// Charges `memory` for the contents and for all that is made of them, until they go. False if it
/// has no room.
bool charge_for(store::Contents& contents, const rules::Rules& rules, decision::Account memory);

/// Reads a request's contents, and charges for them before they leave the store's thread.
net::Task<store::Stored<store::Contents>> read_contents(
    store::Store& store, const store::Record& record,
    std::shared_ptr<decision::WorkerRuleSet> worker_rules, decision::Account memory,
    net::Waiter& waiter);

}  // namespace holdfast::durable
