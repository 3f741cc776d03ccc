#include "proxy/store/upkeep.hpp"

#include <limits>

#include "proxy/store/requests.hpp"
#include "proxy/store/reviews.hpp"

namespace holdfast::store {
namespace {

using State = rules::RequestState;

constexpr std::int64_t most_at_once = 100;

/// Whether the request was sent is unknown, so it is never sent again.
std::size_t abandon_claims(Transaction& transaction, Moment lapsed_by, const std::string& reason) {
  std::vector<Record> lapsed =
      select(transaction, "service = $1 AND state = $2 AND due_at <= $3 ORDER BY due_at LIMIT $4",
             {transaction.settings.service, name(State::executing), lapsed_by, most_at_once});
  for (Record& record : lapsed) {
    record.due_at = transaction.now;
    change_state(transaction, record, State::indeterminate, reason);
  }
  return lapsed.size();
}

}  // namespace

Overview survey(Transaction& transaction) {
  const std::string& service = transaction.settings.service;
  Overview overview;
  // Every other kind sorts before the tallies of callers, which can be many.
  for (Row& row : transaction.database.query(
           "SELECT kind, name, total FROM holdfast_tallies WHERE service = $1 AND kind < $2",
           {service, waiting_tally})) {
    const std::string kind = row.text();
    std::string operation = row.text();
    const std::int64_t total = row.number();
    if (const auto state = rules::request_state_named(kind))
      overview.requests[{std::move(operation), *state}] = total;
    if (kind == review_tally) overview.reviews = total;
    if (kind == finding_tally) overview.findings = total;
  }
  Row soonest = transaction.database
                    .query(R"(SELECT
      (SELECT min(expires_at) FROM holdfast_requests WHERE service = $1
         AND state = 'awaiting_authorization' AND expires_at IS NOT NULL),
      (SELECT min(warn_at) FROM holdfast_requests WHERE service = $1 AND warn_at IS NOT NULL),
      (SELECT min(due_at) FROM holdfast_requests WHERE service = $1
         AND state = 'executing' AND due_at IS NOT NULL),
      (SELECT min(finished_at) + $2 FROM holdfast_requests WHERE service = $1 AND finished_at IS NOT NULL),
      (SELECT min(due_at) FROM holdfast_outbox WHERE service = $1 AND kind = 'evidence'),
      (SELECT min(due_at) FROM holdfast_requests WHERE service = $1
         AND state = 'awaiting_authorization' AND due_at IS NOT NULL),
      (SELECT min(due_at) FROM holdfast_requests WHERE service = $1
         AND state = 'indeterminate' AND due_at IS NOT NULL),
      (SELECT min(due_at) FROM holdfast_outbox WHERE service = $1 AND kind = 'notification'),
      (SELECT min(due_at) FROM holdfast_reviews WHERE service = $1))",
                           {service, ticks(transaction.settings.retention)})
                    .at(0);
  const auto next_is_due = [&] {
    const std::optional<Moment> moment = soonest.optional_number();
    return moment && *moment <= transaction.now;
  };
  if (const std::optional<Moment> expiry = soonest.optional_number()) {
    overview.next_expiry = transaction.wall_time(*expiry);
    overview.needs_sweep = *expiry <= transaction.now;
  }
  // A warning, a lease, retention and stray evidence.
  for (int chore = 0; chore < 4; ++chore) overview.needs_sweep |= next_is_due();
  overview.needs_sweep |= transaction.clock_stepped_back;
  overview.has_due_request = next_is_due();
  overview.has_due_reconciliation = next_is_due();
  overview.has_due_notification = next_is_due();
  overview.has_due_review = next_is_due();
  return overview;
}

bool sweep(Transaction& transaction) {
  const auto first_by = [&](std::string_view condition, Moment moment) {
    return select(transaction, condition, {transaction.settings.service, moment, most_at_once});
  };
  std::vector<Record> overdue = first_by(
      "service = $1 AND state = 'awaiting_authorization' AND expires_at <= $2 ORDER BY expires_at "
      "LIMIT $3",
      transaction.now);
  for (Record& record : overdue) expire_if_due(transaction, record);

  std::vector<Record> expiring =
      first_by("service = $1 AND warn_at <= $2 ORDER BY warn_at LIMIT $3", transaction.now);
  for (Record& record : expiring) {
    record.warn_at.reset();
    save(transaction, record);
    notify(transaction, record, "expiring");
  }

  const std::vector<Record> old =
      first_by("service = $1 AND finished_at <= $2 ORDER BY finished_at LIMIT $3",
               transaction.now - ticks(transaction.settings.retention));
  for (const Record& record : old) erase(transaction, record);

  const std::size_t lapsed = abandon_claims(transaction, transaction.now, "execution.lease-lost");
  return std::max({overdue.size(), expiring.size(), old.size(), lapsed}) == most_at_once;
}

void recover_alone(Transaction& transaction) {
  transaction.database.execute("UPDATE holdfast_outbox SET due_at = created_at WHERE service = $1",
                               {transaction.settings.service});
  while (abandon_claims(transaction, std::numeric_limits<Moment>::max(), "execution.interrupted") >
         0) {
  }
}

}  // namespace holdfast::store
