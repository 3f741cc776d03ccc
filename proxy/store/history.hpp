#pragma once

#include <optional>
#include <string>

#include "proxy/store/record.hpp"

/// What has happened to a request: its states, the attempts to decide it, and people's actions.
/// It is part of the sealed summary, which every release keeps and removes with the request.
namespace holdfast::store {

/// One try at deciding a waiting request.
struct Attempt {
  std::string result;
  std::string cause;
  std::string scope;
  std::string reason;
  std::string detail;
  /// Whose approval started it, if that came to nothing.
  std::string person;
};

struct Action {
  std::string name;
  std::string person;
  std::string issuer;
  std::string reason;
  std::optional<bool> delivered{};
};

/// What led to a change.
struct Occasion {
  std::optional<Action> action{};
  std::optional<Attempt> attempt{};
};

/// These two change only `record`, which must then be stored.
void note_state(Transaction& transaction, Record& record);
void note_occasion(Transaction& transaction, Record& record, const Occasion& occasion);

/// Fills in `summary` and `history` from `sealed_summary`.
void unseal_summary(const Keyring& keyring, Record& record);

/// An array, oldest first. A request that an earlier release stored has at least its first state.
json::Value history_of(const Record& record);

/// The latest entry with that `event`; absent if there is none.
const json::Value& latest_in(const json::Value& history, std::string_view event);

}  // namespace holdfast::store
