#include "proxy/store/requests.hpp"

#include "formats/timestamp.hpp"
#include "proxy/support/instance.hpp"

namespace holdfast::store {
namespace {

using State = rules::RequestState;
using Outcome = Admitted::Outcome;

/// The PDP has only just failed to answer.
constexpr Duration first_wait{1000};

std::optional<Record> holder_of(Transaction& transaction, std::string_view repeat_key) {
  std::vector<Record> found =
      select(transaction, "repeat_key = $1 AND repeat_key <> ''", {repeat_key});
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

/// As `holder_of`, but a new request, the usual kind, gets its caller's count in the same round
/// trip.
std::optional<Record> holder_on_arrival(Transaction& transaction, const Record& record) {
  Rows rows = transaction.database.query(
      "SELECT (SELECT total FROM holdfast_tallies WHERE service = $1 AND kind = $2 AND name = $3), "
      "(SELECT 1 FROM holdfast_requests WHERE repeat_key = $4 AND repeat_key <> '')",
      {transaction.settings.service, waiting_tally, record.caller, record.repeat_key});
  transaction.learn_tally(waiting_tally, record.caller, rows.at(0).number());
  if (rows.at(0).number() == 0) return std::nullopt;
  return holder_of(transaction, record.repeat_key);
}

bool is_overdue(const Transaction& transaction, const Record& record) {
  return is_waiting(record.state) && record.expires_at <= transaction.now;
}

bool makes_a_repeat(const Transaction& transaction, const Record& earlier) {
  const std::chrono::microseconds since(transaction.now - earlier.finished_at.value_or(0));
  return !is_overdue(transaction, earlier) &&
         rules::makes_a_repeat({earlier.state, earlier.has_idempotency_key, earlier.was_kept,
                                std::chrono::floor<Duration>(since)});
}

void start_waiting(Transaction& transaction, Record& record, Duration wait) {
  record.state = record.waiting_state();
  record.was_kept = true;
  record.due_at = record.accepted_at + ticks(std::min(first_wait, wait / 2));
  record.expires_at = record.accepted_at + ticks(wait);
  if (transaction.settings.notifies) record.warn_at = *record.expires_at - ticks(wait / 4);
}

}  // namespace

Admitted admit(Transaction& transaction, const Admission& admission) {
  Record record = admission.record;
  if (std::optional<Record> earlier = holder_on_arrival(transaction, record)) {
    if (earlier->id == record.id) return {Outcome::accepted, std::move(*earlier)};
    if (makes_a_repeat(transaction, *earlier)) return {Outcome::repeat, std::move(*earlier)};
    if (!expire_if_due(transaction, *earlier)) {
      earlier->repeat_key.clear();
      save(transaction, *earlier);
    }
  }
  if (transaction.is_rerun) {
    if (std::optional<Record> itself = find(transaction, record.id))
      return {Outcome::accepted, std::move(*itself)};
  }

  const Settings& settings = transaction.settings;
  std::string evidence = admission.evidence;
  record.accepted_at = transaction.unique_moment();
  if (admission.wait) {
    if (transaction.tally(waiting_tally, "") >= settings.kept)
      return {Outcome::service_quota_full, {}};
    if (transaction.tally(waiting_tally, record.caller) >= settings.kept_per_subject) {
      return {Outcome::subject_quota_full, {}};
    }
    start_waiting(transaction, record, *admission.wait);
    const WallTime expires = transaction.wall_time(record.accepted_at) + *admission.wait;
    evidence.insert(evidence.size() - 1, R"(,"expires_at":")" + formats::timestamp(expires) + '"');
  } else {
    record.state = State::executing;
    record.owner = support::instance_name();
    record.due_at = transaction.now + ticks(settings.lease);
  }
  transaction.record(evidence);
  insert(transaction, record, admission.request);
  return {Outcome::accepted, std::move(record)};
}

std::optional<Record> find_earlier(Transaction& transaction, std::string_view repeat_key) {
  std::optional<Record> earlier = holder_of(transaction, repeat_key);
  if (earlier && !makes_a_repeat(transaction, *earlier)) return std::nullopt;
  return earlier;
}

Contents with_contents(Transaction& transaction, Record record) {
  Contents contents;
  for (Row& row : transaction.database.query(
           "SELECT request, response FROM holdfast_contents WHERE id = $1", {record.id})) {
    contents.request = transaction.keyring.unseal(row.text(), record.id + "/request");
    contents.response = transaction.keyring.unseal(row.text(), record.id + "/response");
  }
  contents.record = std::move(record);
  return contents;
}

Changed dismiss(Transaction& transaction, const Dismissal& dismissal) {
  std::optional<Record> record = find(transaction, dismissal.id);
  if (!record) return {};
  if (!is_waiting(record->state) || expire_if_due(transaction, *record)) {
    const bool done_earlier = transaction.is_rerun && record->state == dismissal.state;
    return {std::move(record), done_earlier};
  }
  transaction.record(dismissal.evidence);
  change_state(transaction, *record, dismissal.state, dismissal.reason);
  return {std::move(record), true};
}

Changed resolve(Transaction& transaction, const Resolution& resolution) {
  const State next = resolution.delivered ? State::completed : State::not_delivered;
  std::optional<Record> record = find(transaction, resolution.id);
  if (!record) return {};
  if (record->state != State::indeterminate) {
    const bool done_earlier = transaction.is_rerun && record->state == next;
    return {std::move(record), done_earlier};
  }
  transaction.record(resolution.evidence);
  change_state(transaction, *record, next, resolution.reason);
  return {std::move(record), true};
}

bool expire_if_due(Transaction& transaction, Record& record) {
  if (!is_overdue(transaction, record)) return false;
  change_state(transaction, record, State::expired, record.expiry_reason);
  return true;
}

}  // namespace holdfast::store
