#pragma once

#include "proxy/decision/services.hpp"

namespace holdfast::durable {

/// Answers a live request that has the same repeat key as `earlier`, and sends nothing upstream.
/// `own` is the record that it would have had.
net::Task<decision::Ending> answer_repeat(decision::Services& services, decision::LiveRequest& live,
                                          const store::Record& own, const store::Record& earlier);

/// Makes the store's failure the request's result.
void note_store_failure(decision::LiveRequest& live, const rules::CannotDetermine& failure);

}  // namespace holdfast::durable
