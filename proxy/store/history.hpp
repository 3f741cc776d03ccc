#pragma once

#include <string_view>

#include "proxy/store/record.hpp"

/// What has happened to a request: its states, the attempts to decide it, and people's actions.
/// It is part of the sealed summary, which every release keeps and removes with the request.
namespace holdfast::store {

/// These three change only `record`, which must then be stored.
void start_history(Transaction& transaction, Record& record);
void note_state(Transaction& transaction, Record& record, const Occasion& occasion);
void note_occasion(Transaction& transaction, Record& record, const Occasion& occasion);

/// Fills in `summary` and `history` from `sealed_summary`.
void unseal_summary(const Keyring& keyring, Record& record);

/// An array, oldest first. A request that an earlier release stored has at least its first state.
json::Value history_of(const Record& record);

/// The latest entry with that `event`; absent if there is none.
const json::Value& latest_in(const json::Value& history, std::string_view event);

}  // namespace holdfast::store
