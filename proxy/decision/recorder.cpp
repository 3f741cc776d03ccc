#include "proxy/decision/recorder.hpp"

#include "proxy/support/log.hpp"

namespace holdfast::decision {

using IfFull = evidence::Sink::IfFull;

void Recorder::decision(const DecisionContext& context, const Report& report) {
  if (context.is_public()) return;
  const bool executed = report.disposition == rules::Disposition::executed;
  sink_.write(decision_record(context, report, shared_.settings.is_shadow),
              executed ? IfFull::keep : IfFull::drop, context.caller);
  // For whoever watches only the log, such as someone who has just mistyped the PDP's URL.
  if (report.failure && context.started >= next_hint_) {
    next_hint_ = context.started + std::chrono::minutes(1);
    log::warning("cannot determine {}: {} {}", context.request.operation->name,
                 report.failure->cause, report.detail);
  }
}

void Recorder::execution(const DecisionContext& context, const Report& report) {
  if (!context.is_public())
    sink_.write(execution_record(context, report), IfFull::keep, context.caller);
}

void Recorder::count(const DecisionContext& context, const Report& report) {
  std::string_view cause = report.failure ? shared_.cause_labels.label(*report.failure) : "";
  if (report.local) cause = report.local->outage.cause;
  const Instant now = support::now();
  context.state().counts.update(worker_, [&](metrics::OperationCounts& counts) {
    if (!cause.empty()) counts.count_cause(cause);
    if (context.attempt != pdp::Attempt::live) return;
    counts.count(report.result, report.disposition);
    // A 4xx with an outcome is the caller's own broken body, not the upstream's failure.
    if (report.status >= 500) counts.count(report.outcome);
    counts.duration.observe(now - context.started);
    if (report.result != rules::ResultName::none)
      counts.recent.count(report.result, report.disposition, cause, now);
  });
}

void Recorder::count_broken_response(const DecisionContext& context) const {
  context.state().counts.update(worker_, [](metrics::OperationCounts& counts) {
    counts.count(rules::Outcome::indeterminate);
  });
}

}  // namespace holdfast::decision
