#pragma once

#include "proxy/decision/records.hpp"
#include "proxy/decision/shared.hpp"
#include "proxy/evidence/sink.hpp"

namespace holdfast::decision {

/// Writes one worker's reports into the evidence and the metrics.
class Recorder {
 public:
  Recorder(Shared& shared, evidence::Sink& sink, std::size_t worker)
      : shared_(shared), sink_(sink), worker_(worker) {}

  void decision(const DecisionContext& context, const Report& report);

  void execution(const DecisionContext& context, const Report& report);
  /// For a decision whose record has committed with a change to the store. The records of its
  /// states and of its ending are about as large each.
  void note_stored(const DecisionContext& context, std::size_t size) {
    sink_.charge(context.caller, 4 * size);
  }
  [[nodiscard]] bool keeps_up() const { return sink_.keeps_up(); }
  void event(std::string_view record) { sink_.write(record, evidence::Sink::IfFull::drop); }

  /// Call once for each question, when its response's head is known.
  void count(const DecisionContext& context, const Report& report);

  /// For a response that broke off after it was counted.
  void count_broken_response(const DecisionContext& context) const;

 private:
  Shared& shared_;
  evidence::Sink& sink_;
  std::size_t worker_;
  Instant next_hint_;
};

}  // namespace holdfast::decision
