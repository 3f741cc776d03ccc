#pragma once

#include "proxy/gateway/inquiry.hpp"
#include "proxy/gateway/local_evaluation.hpp"
#include "proxy/gateway/shared.hpp"

namespace holdfast::gateway {

/// The one decision path. Live requests, rechecks, re-evaluations and approvals all take it, and it
/// sees no socket of theirs.
class Decider {
 public:
  Decider(Shared& shared, evidence::Sink& sink, store::Store& store, std::size_t worker);

  /// The rules in force now.
  std::shared_ptr<Edition> edition();

  io::Task<Ruling> decide(const Inquiry& inquiry, io::Waiter& waiter);

  /// For a question that is already whole, and that no outage rule applies to.
  io::Task<rules::Result> ask_pdp(const Inquiry& inquiry, const pdp::Question& question,
                                  io::Waiter& waiter);

 private:
  Shared& shared_;
  pdp::Client pdp_;
  std::optional<LocalEvaluation> local_;
  std::shared_ptr<Edition> edition_;
  std::uint64_t edition_version_ = 0;
};

}  // namespace holdfast::gateway
