#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/store/transaction.hpp"

/// Messages that commit with the change they describe, and stay until they have been delivered.
namespace holdfast::store::outbox {

inline constexpr std::string_view evidence = "evidence";
inline constexpr std::string_view notification = "notification";

struct Message {
  std::string id;
  WallTime created;
  Duration age{0};
  std::int64_t failures = 0;
  /// Nothing if no key decrypts it.
  std::optional<std::string> payload;
};

/// Returns the message's id. Nobody takes it for `delay`.
std::string add(Transaction& transaction, std::string_view kind, std::string_view payload,
                Duration delay);

/// Takes the messages that have been due longest. They fall due again after `lease`.
std::vector<Message> take(Transaction& transaction, std::string_view kind, std::int64_t most,
                          Duration lease);

void postpone(Transaction& transaction, const Message& message, Duration delay);
void remove(Transaction& transaction, std::string_view id);

}  // namespace holdfast::store::outbox
