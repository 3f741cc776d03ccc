#include "proxy/store/repeats.hpp"

#include "proxy/support/digest.hpp"

namespace holdfast::store {
namespace {

/// A caller may use one key for two operations, so under another name the key alone is not enough.
bool is_alike(const Record& arriving, const Record& earlier) {
  if (earlier.operation == arriving.operation || is_same_request(arriving, earlier)) return true;
  const std::string target = earlier.who()["target"].text;
  return target.empty() ? arriving.fingerprint.empty() : target == arriving.who()["target"].text;
}

std::string key_of(std::string_view service, const Record& arriving, std::string_view operation,
                   std::string_view contents) {
  return support::digest_of({service, arriving.caller, operation, arriving.idempotency_key,
                             arriving.has_idempotency_key ? "" : contents});
}

}  // namespace

bool is_same_request(const Record& arriving, const Record& earlier) {
  return earlier.fingerprint == arriving.fingerprint ||
         (!arriving.meaning.empty() && earlier.who()["meaning"].text == arriving.meaning);
}

std::string repeat_key(std::string_view service, const Record& arriving,
                       std::string_view operation) {
  return key_of(service, arriving, operation,
                arriving.meaning.empty() ? arriving.fingerprint : arriving.meaning);
}

std::vector<Record> holders_of_key(Transaction& transaction, const Record& arriving) {
  std::vector<std::string> keys;
  const std::string& service = transaction.settings.service;
  for (const std::string& operation : transaction.operations()) {
    keys.push_back(repeat_key(service, arriving, operation));
    // An earlier release knew every request by its fingerprint.
    if (!arriving.has_idempotency_key && !arriving.meaning.empty())
      keys.push_back(key_of(service, arriving, operation, arriving.fingerprint));
  }
  if (keys.empty()) return {};
  std::vector<Record> holders;
  // Not a join, which a plan made on an empty table would scan.
  for (Row& row : transaction.database.query(
           "SELECT value FROM {each}($1) WHERE (SELECT 1 FROM holdfast_requests WHERE repeat_key = "
           "value AND repeat_key <> '') = 1",
           {list(keys)})) {
    for (Record& holder :
         select(transaction, "repeat_key = $1 AND repeat_key <> ''", {row.text()})) {
      if (is_alike(arriving, holder)) holders.push_back(std::move(holder));
    }
  }
  std::ranges::stable_partition(
      holders, [&](const Record& holder) { return is_same_request(arriving, holder); });
  return holders;
}

bool makes_a_repeat(const Transaction& transaction, const Record& earlier) {
  const std::chrono::microseconds since(transaction.now - earlier.finished_at.value_or(0));
  return !is_overdue(transaction, earlier) &&
         rules::makes_a_repeat({earlier.state, earlier.has_idempotency_key, earlier.was_kept,
                                std::chrono::floor<Duration>(since)});
}

std::optional<Record> find_earlier(Transaction& transaction, const Record& arriving) {
  for (Record& holder : holders_of_key(transaction, arriving)) {
    if (makes_a_repeat(transaction, holder)) return std::move(holder);
  }
  return std::nullopt;
}

}  // namespace holdfast::store
