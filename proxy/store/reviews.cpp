#include "proxy/store/reviews.hpp"

#include "proxy/store/findings.hpp"
#include "rules/request_state.hpp"

namespace holdfast::store {
namespace {

using namespace std::chrono_literals;

/// One for each caller, so it sorts after the tallies that a survey reads.
constexpr std::string_view callers_review_tally = "waiting_review";

void count(Transaction& transaction, const Review& review, std::int64_t change) {
  transaction.count(review_tally, "", change);
  if (!review.caller.empty()) transaction.count(callers_review_tally, review.caller, change);
}

}  // namespace

bool keep_for_review(Transaction& transaction, const Review& review) {
  Database& database = transaction.database;
  const Settings& settings = transaction.settings;
  if (!database.query("SELECT 1 FROM holdfast_reviews WHERE id = $1", {review.id}).empty())
    return true;
  if (transaction.tally(review_tally, "") >= settings.reviews ||
      transaction.tally(callers_review_tally, review.caller) >= settings.reviews_per_subject) {
    return false;
  }
  const Moment created = transaction.unique_moment();
  database.execute(
      "INSERT INTO holdfast_reviews VALUES ($1, $2, $3, $4, $5, 0, $6, $7)",
      {review.id, settings.service, review.operation, created, created + ticks(1s),
       Blob{transaction.keyring.seal(review.question.value_or(""), review.id)}, review.caller});
  count(transaction, review, 1);
  return true;
}

ReviewTurn take_review(Transaction& transaction) {
  if (const std::optional<Duration> wait = transaction.wait_for_turn()) return {std::nullopt, wait};
  Rows rows = transaction.database.query(
      "SELECT id, operation, caller, failures, question, created_at FROM holdfast_reviews "
      "WHERE service = $1 AND due_at <= $2 ORDER BY due_at LIMIT 1",
      {transaction.settings.service, transaction.now});
  if (rows.empty()) return {};
  transaction.spend_turn();
  Row& row = rows.front();
  Review review;
  review.id = row.text();
  review.operation = row.text();
  review.caller = row.text();
  review.failures = row.number();
  review.question = transaction.keyring.unseal(row.text(), review.id);
  // The longer an outage has lasted, the less often it is tried.
  const Moment wait = std::clamp((transaction.now - row.number()) / 2, ticks(1s), ticks(10s));
  transaction.database.execute("UPDATE holdfast_reviews SET due_at = $2 WHERE id = $1",
                               {review.id, transaction.now + wait});
  return {std::move(review), std::nullopt};
}

void count_review_failure(Transaction& transaction, const Review& review) {
  transaction.database.execute(
      "UPDATE holdfast_reviews SET failures = $2, due_at = $3 WHERE id = $1",
      {review.id, review.failures + 1,
       transaction.now + ticks(rules::back_off(review.failures + 1, 2min))});
}

bool close_review(Transaction& transaction, const ReviewOutcome& outcome) {
  const Review& review = outcome.review;
  if (transaction.database
          .query("DELETE FROM holdfast_reviews WHERE id = $1 RETURNING 1", {review.id})
          .empty())
    return false;
  count(transaction, review, -1);
  transaction.record(outcome.decision);
  if (!outcome.finding.empty())
    add_finding(transaction, outcome.finding_id, review.operation, outcome.finding);
  return true;
}

}  // namespace holdfast::store
