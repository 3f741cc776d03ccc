#include "proxy/store/outbox.hpp"

#include "proxy/support/random.hpp"

namespace holdfast::store::outbox {

std::string add(Transaction& transaction, std::string_view kind, std::string_view payload,
                Duration delay) {
  std::string id = support::random_id();
  const Moment created = transaction.unique_moment();
  transaction.database.execute(
      "INSERT INTO holdfast_outbox VALUES ($1, $2, $3, $4, $5, 0, $6)",
      {id, transaction.settings.service, kind, created, created + ticks(delay),
       Blob{transaction.keyring.seal(payload, id)}});
  return id;
}

std::vector<Message> take(Transaction& transaction, std::string_view kind, std::int64_t most,
                          Duration lease) {
  std::vector<Message> messages;
  for (Row& row : transaction.database.query(
           "SELECT id, created_at, failures, payload FROM holdfast_outbox "
           "WHERE service = $1 AND kind = $2 AND due_at <= $3 ORDER BY due_at LIMIT $4",
           {transaction.settings.service, kind, transaction.now, most})) {
    Message& message = messages.emplace_back();
    message.id = row.text();
    const Moment created = row.number();
    message.created = transaction.wall_time(created);
    message.age =
        std::chrono::floor<Duration>(std::chrono::microseconds(transaction.now - created));
    message.failures = row.number();
    message.payload = transaction.keyring.unseal(row.text(), message.id);
    postpone(transaction, message, lease);
  }
  return messages;
}

void postpone(Transaction& transaction, const Message& message, Duration delay) {
  transaction.database.execute(
      "UPDATE holdfast_outbox SET due_at = $2, failures = $3 WHERE id = $1",
      {message.id, transaction.unique_moment() + ticks(delay), message.failures});
}

void remove(Transaction& transaction, std::string_view id) {
  transaction.database.execute("DELETE FROM holdfast_outbox WHERE id = $1", {id});
}

}  // namespace holdfast::store::outbox
