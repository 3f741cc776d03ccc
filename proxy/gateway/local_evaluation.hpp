#pragma once

#include "proxy/evidence/sink.hpp"
#include "proxy/gateway/inquiry.hpp"
#include "proxy/gateway/shared.hpp"
#include "proxy/snapshot/evaluator.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::gateway {

/// The `evaluate_locally` treatment, for one loop.
class LocalEvaluation {
 public:
  LocalEvaluation(Shared& shared, snapshot::Snapshots& snapshots, evidence::Sink& sink,
                  store::Store& store)
      : shared_(shared),
        snapshots_(snapshots),
        sink_(sink),
        store_(store),
        evaluator_(snapshots.settings) {}

  /// The snapshot's decision, if every bound holds and an allow can be kept for review. Otherwise
  /// the outage again, with the bound that failed.
  io::Task<rules::Result> decide(const Inquiry& inquiry, pdp::Question& question,
                                 const rules::LocalBounds& bounds, rules::CannotDetermine outage,
                                 io::Waiter& waiter);

  /// Passes on the PDP's own result, and notes it if it is a decision.
  io::Task<rules::Result> witness(const Inquiry& inquiry, io::Task<rules::Result> asking);

 private:
  static io::Task<std::optional<std::string>> refresh_inputs(const Inquiry& inquiry,
                                                             pdp::Question& question,
                                                             io::Waiter& waiter);
  io::Task<std::optional<std::string>> keep_for_review(const pdp::Question& question,
                                                       const rules::SnapshotFacts& snapshot,
                                                       io::Waiter& waiter);
  rules::CannotDetermine refuse(const Inquiry& inquiry, rules::CannotDetermine outage,
                                std::string_view bound, std::string_view detail = {});

  Shared& shared_;
  snapshot::Snapshots& snapshots_;
  evidence::Sink& sink_;
  store::Store& store_;
  snapshot::Evaluator evaluator_;
};

}  // namespace holdfast::gateway
