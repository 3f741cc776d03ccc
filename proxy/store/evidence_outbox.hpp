#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <vector>

#include "proxy/evidence/sink.hpp"
#include "proxy/store/outbox.hpp"

namespace holdfast::store {

/// Gets committed evidence to the sink at least once. Each commit's records go into the outbox
/// with it, to the sink straight after it, and out of the outbox once the sink has them on disk.
/// What a crash or a full sink leaves behind is picked up later, by any replica.
class EvidenceOutbox {
 public:
  explicit EvidenceOutbox(evidence::Sink& sink) : sink_(sink) {}

  /// These three run on the writer's thread, around each commit.
  void before_work() { outgoing_.clear(); }
  void before_commit(Transaction& transaction);
  void after_commit();

  /// Part of a commit's work: adopts records that have been in the outbox for a whole lease.
  /// True if there may be more.
  bool adopt_strays(Transaction& transaction);

  /// Whether a commit would have something to clear away. Safe from any thread.
  [[nodiscard]] bool has_receipts_pending() const { return pending_receipts_; }

  /// Waits a moment for the sink, so that a last commit can clear everything away.
  void await_receipts() const;

 private:
  struct Handed {
    std::string id;
    std::uint64_t sequence;
  };

  evidence::Sink& sink_;
  std::vector<outbox::Message> outgoing_;
  std::deque<Handed> handed_;
  std::size_t removing_ = 0;
  std::atomic<bool> pending_receipts_ = false;
};

}  // namespace holdfast::store
