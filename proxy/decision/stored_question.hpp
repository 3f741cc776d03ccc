#pragma once

#include <string>

#include "proxy/decision/decision_context.hpp"
#include "proxy/store/reviews.hpp"

/// A question that a snapshot or a person allowed, as it is kept for review: whole, with the inputs
/// as they were.
namespace holdfast::decision {

store::Review review_of(const pdp::Question& question, const rules::SnapshotFacts& snapshot,
                        std::string_view service);

enum class Extent : std::uint8_t {
  whole,
  /// Only who asked for what, which is enough for a finding but not for a question.
  outline,
};

/// `context` is that of the approval.
store::Review review_of(const DecisionContext& context, std::string_view request_id,
                        std::string_view approved_by, Extent extent);

class StoredQuestion {
 public:
  StoredQuestion(const store::Review& review, std::shared_ptr<WorkerRuleSet> worker_rules);

  /// Nothing if it cannot be read.
  [[nodiscard]] std::optional<pdp::Question> question() const;

  /// Its `first_decision_id` is that of the first local allow, or of the approval.
  DecisionContext context;
  std::string snapshot_revision;
  /// These two are set only for an approval.
  std::string request_id;
  std::string approved_by;
  /// The inputs could not be had then, so the review must fetch them.
  bool lacks_inputs = false;
  bool is_outline = false;
  /// It was stored without what a policy for Envoy reads.
  bool suits_another_policy = false;

 private:
  std::vector<rules::Capture> inputs_;
  std::string resource_id_;
  bool readable_ = false;
};

}  // namespace holdfast::decision
