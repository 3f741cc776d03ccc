#pragma once

#include "proxy/store/record.hpp"

/// Finding the request that another repeats. A repeat key includes the operation's name, as every
/// release expects. The rules may have changed, so it is looked for under each name in the store.
namespace holdfast::store {

/// Byte for byte, or encoded anew.
bool is_same_request(const Record& arriving, const Record& earlier);

/// The key that an arriving request would have under that name.
std::string repeat_key(std::string_view service, const Record& arriving,
                       std::string_view operation);

/// Those that hold a key of the arriving request's and are not some other request, the most alike
/// first. `arriving` may lack its fingerprint if it has an idempotency key.
std::vector<Record> holders_of_key(Transaction& transaction, const Record& arriving);

/// Whether a request like it would be a repeat now.
bool makes_a_repeat(const Transaction& transaction, const Record& earlier);

/// The request that `arriving` repeats or, if it lacks its fingerprint, may repeat.
std::optional<Record> find_earlier(Transaction& transaction, const Record& arriving);

}  // namespace holdfast::store
