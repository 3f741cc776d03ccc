#include "proxy/decision/stored_question.hpp"

#include "proxy/decision/envoy_input.hpp"
#include "proxy/decision/pdp_input.hpp"
#include "proxy/decision/stored_identity.hpp"
#include "proxy/support/base64.hpp"
#include "proxy/support/digest.hpp"

namespace holdfast::decision {

namespace {

// Two lines of JSON: what makes the question distinct, and where it was first allowed. `first` is
// the second, still open.
store::Review packed_review(const pdp::Question& question, std::string_view service,
                            json::Writer& first) {
  const rules::Request& request = question.request;
  const std::string& query = request.target.query;
  json::Writer asked;
  asked.begin_object().member("service", service).member("operation", request.operation->name);
  write_identifiers(request, asked);
  asked.member("path", request.target.path)
      .member("query", text::is_utf8(query) ? query : percent::as_ascii(query))
      .member("body", request.body);
  rules::write_captures(request.headers, asked.key("headers"));
  rules::write_captures(question.inputs, asked.key("inputs"));
  if (request.sent_body) asked.member("raw_body", request.sent_body->base64);
  if (request.arrival) asked.member("principal", request.arrival->source.principal);
  asked.member("resource_id", question.resource_id).end_object();

  first.member("decision_id", question.decision_id);
  if (request.arrival) rules::write_arrival(*request.arrival, first.key("arrival"));
  first.end_object();
  return {support::sha256(asked.view()), request.operation->name,
          request.subject ? caller_digest(*request.subject) : "", asked.str() + '\n' + first.str()};
}

}  // namespace

store::Review review_of(const pdp::Question& question, const rules::SnapshotFacts& snapshot,
                        std::string_view service) {
  json::Writer first;
  return packed_review(question, service,
                       first.begin_object().key("revision").number(snapshot.revision));
}

store::Review review_of(const DecisionContext& context, std::string_view request_id,
                        std::string_view approved_by, Extent extent) {
  const Approving& approving = *context.approving;
  json::Writer first;
  first.begin_object().member("request_id", request_id).member("approved_by", approved_by);
  if (extent == Extent::whole) {
    const pdp::Question question{context.request, context.decision_id, context.attempt,
                                 approving.inputs.value_or(std::vector<rules::Capture>()),
                                 approving.resource_id};
    return packed_review(question, "", first.key("lacks_inputs").boolean(!approving.inputs));
  }
  rules::Request outline = context.request;
  outline.target.query.clear();
  outline.body.clear();
  outline.sent_body.reset();
  outline.headers.clear();
  return packed_review({outline, context.decision_id, context.attempt}, "",
                       first.key("is_outline").boolean(true));
}

StoredQuestion::StoredQuestion(const store::Review& review,
                               std::shared_ptr<WorkerRuleSet> worker_rules)
    : context(std::move(worker_rules)) {
  context.attempt = pdp::Attempt::review;
  context.set_stored_operation(review.operation);
  const std::string packed = review.question.value_or("");
  std::string_view lines = packed;
  const json::Value facts = json::parse_or_absent(text::take_until(lines, '\n'));
  const json::Value first = json::parse_or_absent(lines);
  if (!facts.is_set() || !first.is_set()) return;

  rules::Request& request = context.request;
  read_identifiers(facts, request, context.stored_route->pattern);
  request.target.path = facts["path"].text;
  request.target.query = facts["query"].text;
  request.body = facts["body"].text;
  request.headers = rules::read_captures(facts["headers"]);
  if (facts["text_body"].is_set())
    request.sent_body = as_envoy_sends(json::parse_or_absent(facts["text_body"].text).text);
  if (facts["raw_body"].is_set()) {
    const json::Value encoded = json::parse_or_absent(facts["raw_body"].text);
    request.sent_body = as_envoy_sends(support::from_base64(encoded.text).value_or(""));
  }
  request.arrival = rules::read_arrival(first["arrival"]);
  suits_another_policy = request.operation->asks_as_envoy && !request.arrival;
  readable_ = !read_query(request, true) && !suits_another_policy;
  inputs_ = rules::read_captures(facts["inputs"]);
  resource_id_ = facts["resource_id"].text;
  context.first_decision_id = first["decision_id"].text;
  snapshot_revision = first["revision"].text;
  request_id = first["request_id"].text;
  approved_by = first["approved_by"].text;
  is_outline = first["is_outline"].is_set();
  lacks_inputs = first["lacks_inputs"].boolean().value_or(false);
}

std::optional<pdp::Question> StoredQuestion::question() const {
  if (!readable_) return std::nullopt;
  return pdp::Question{context.request, context.decision_id, context.attempt, inputs_,
                       resource_id_};
}

}  // namespace holdfast::decision
