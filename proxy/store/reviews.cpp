#include "proxy/store/reviews.hpp"

#include "proxy/store/findings.hpp"
#include "rules/request_state.hpp"

namespace holdfast::store {

using namespace std::chrono_literals;

bool keep_for_review(Transaction& transaction, const Review& review) {
  Database& database = transaction.database;
  if (!database.query("SELECT 1 FROM holdfast_reviews WHERE id = $1", {review.id}).empty())
    return true;
  if (transaction.tally(review_tally, "") >= transaction.settings.reviews) return false;
  const Moment created = transaction.unique_moment();
  database.execute(
      "INSERT INTO holdfast_reviews VALUES ($1, $2, $3, $4, $5, 0, $6)",
      {review.id, transaction.settings.service, review.operation, created, created + ticks(1s),
       Blob{transaction.keyring.seal(review.question.value_or(""), review.id)}});
  transaction.count(review_tally, "", 1);
  return true;
}

ReviewTurn take_review(Transaction& transaction) {
  if (const std::optional<Duration> wait = transaction.wait_for_turn()) return {std::nullopt, wait};
  Rows rows = transaction.database.query(
      "SELECT id, operation, failures, question FROM holdfast_reviews WHERE service = $1 AND "
      "due_at <= $2 "
      "ORDER BY due_at LIMIT 1",
      {transaction.settings.service, transaction.now});
  if (rows.empty()) return {};
  transaction.spend_turn();
  Review review;
  review.id = rows.front().text();
  review.operation = rows.front().text();
  review.failures = rows.front().number();
  review.question = transaction.keyring.unseal(rows.front().text(), review.id);
  transaction.database.execute(
      "UPDATE holdfast_reviews SET failures = $2, due_at = $3 WHERE id = $1",
      {review.id, review.failures + 1,
       transaction.now + ticks(rules::back_off(review.failures + 1, 10s))});
  return {std::move(review), std::nullopt};
}

bool close_review(Transaction& transaction, const ReviewOutcome& outcome) {
  Database& database = transaction.database;
  const Review& review = outcome.review;
  if (database.query("DELETE FROM holdfast_reviews WHERE id = $1 RETURNING 1", {review.id}).empty())
    return false;
  transaction.count(review_tally, "", -1);
  transaction.record(outcome.decision);
  if (!outcome.finding.empty())
    add_finding(transaction, outcome.finding_id, review.operation, outcome.finding);
  return true;
}

}  // namespace holdfast::store
