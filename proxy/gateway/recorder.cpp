#include "proxy/gateway/recorder.hpp"

namespace holdfast::gateway {
namespace {

using IfFull = evidence::Sink::IfFull;

void write_revision(std::string_view revision, json::Writer& out) {
  if (revision.empty()) return;
  const auto number = text::to_number<std::int64_t>(revision);
  if (number && std::to_string(*number) == revision) {
    out.key("policy_revision").number(*number);
  } else {
    out.member("policy_revision", revision);
  }
}

void write_ending(const Inquiry& inquiry, const Report& report, json::Writer& out) {
  out.member_if_any("detail", report.detail).member_if_any("outcome", name(report.outcome));
  if (report.status != 0) out.key("status").number(report.status);
  out.member_if_any("trace_id", inquiry.trace_id).end_object();
}

void write_request(const rules::Request& request, json::Writer& out) {
  out.member("operation", request.operation->name);
  if (const auto& subject = request.subject) {
    out.member("subject", subject->id).member("issuer", subject->issuer);
  } else {
    out.key("subject").raw("null");
  }
  if (request.subject && !request.subject->tenant.empty()) {
    out.member("tenant", request.subject->tenant);
  } else {
    out.key("tenant").raw("null");
  }
  rules::write_captures(request.resource, out.key("resource"));
  // No operation says what an unclassified request was.
  constexpr std::size_t longest_shown = 512;
  out.member_if_any("method", std::string_view(request.method).substr(0, longest_shown));
  if (request.pattern == nullptr) {
    out.member_if_any("path", std::string_view(request.target.path).substr(0, longest_shown));
  }
}

}  // namespace

void Recorder::decision(const Inquiry& inquiry, const Report& report) {
  if (inquiry.is_public()) return;
  json::Writer out;
  out.begin_object().member("event", "decision").member("decision_id", inquiry.decision_id);
  if (inquiry.attempt != pdp::Attempt::live) {
    out.member("attempt", name(inquiry.attempt));
    out.member_if_any("first_decision_id", inquiry.first_decision_id);
  }
  write_request(inquiry.request, out);
  if (report.result == rules::ResultName::none) {
    out.key("result").raw("null");
  } else {
    out.member("result", name(report.result));
  }
  out.member("disposition", name(report.disposition));
  out.member("rules_version", inquiry.rules().version).key("degraded").boolean(false);
  if (report.failure) {
    out.member("cause", report.failure->cause);
    out.member("treatment", name(inquiry.request.operation->outage.treatment));
  }
  out.member_if_any("reason", report.reason);
  write_revision(report.policy_revision, out);
  write_ending(inquiry, report, out);
  const bool executed = report.disposition == rules::Disposition::executed;
  sink_.write(out.view(), executed ? IfFull::keep : IfFull::drop);
}

void Recorder::execution(const Inquiry& inquiry, const Report& report) {
  if (inquiry.is_public()) return;
  const bool rechecked = !inquiry.first_decision_id.empty();
  json::Writer out;
  out.begin_object().member("event", "execution");
  out.member("decision_id", rechecked ? inquiry.first_decision_id : inquiry.decision_id);
  out.member("operation", inquiry.request.operation->name);
  write_ending(inquiry, report, out);
  sink_.write(out.view(), IfFull::keep);
}

void Recorder::count(const Inquiry& inquiry, const Report& report) {
  const std::string_view cause = report.failure ? shared_.cause_labels.label(*report.failure) : "";
  const auto elapsed = io::now() - inquiry.started;
  inquiry.state().counts.update(worker_, [&](metrics::OperationCounts& counts) {
    if (report.failure) counts.count_cause(cause);
    if (inquiry.attempt != pdp::Attempt::live) return;
    counts.count(report.result, report.disposition);
    // A 4xx with an outcome is the caller's own broken body, not the upstream's failure.
    if (report.status >= 500) counts.count(report.outcome);
    counts.duration.observe(elapsed);
  });
}

void Recorder::count_broken_response(const Inquiry& inquiry) {
  inquiry.state().counts.update(worker_, [](metrics::OperationCounts& counts) {
    counts.count(rules::Outcome::indeterminate);
  });
}

}  // namespace holdfast::gateway
