#include "proxy/store/pause.hpp"

#include <utility>

#include "formats/json_writer.hpp"
#include "proxy/store/outbox.hpp"

namespace holdfast::store {
namespace {

/// The note is a row of the outbox, of a kind that is never delivered. A table of its own would be
/// a new schema, and that shuts out the replicas that have not been upgraded yet.
std::string note_id(const Transaction& transaction) {
  return "pause/" + transaction.settings.service;
}

}  // namespace

void pause_replay(Transaction& transaction, const Pause& pause) {
  const bool changes = std::exchange(transaction.replay_paused, pause.paused) != pause.paused;
  if (changes || !transaction.is_rerun) transaction.record(pause.evidence);
  const std::string id = note_id(transaction);
  outbox::remove(transaction, id);
  if (!pause.paused) return;
  json::Writer out;
  out.begin_object().member_or_null("time", transaction.wall_time(transaction.now));
  out.member("person", pause.action.person).member("issuer", pause.action.issuer);
  out.member_or_null("reason", pause.action.reason).end_object();
  transaction.database.execute(
      "INSERT INTO holdfast_outbox VALUES ($1, $2, 'pause', $3, $3, 0, $4)",
      {id, transaction.settings.service, transaction.now,
       Blob{transaction.keyring.seal(out.view(), id)}});
}

std::string pause_note(Transaction& transaction) {
  if (!transaction.replay_paused) return {};
  const std::string id = note_id(transaction);
  Rows rows = transaction.database.query("SELECT payload FROM holdfast_outbox WHERE id = $1", {id});
  return rows.empty() ? "" : transaction.keyring.unseal(rows.front().text(), id).value_or("");
}

}  // namespace holdfast::store
