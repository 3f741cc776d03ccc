#include "proxy/decision/stored_identity.hpp"

#include "proxy/decision/records.hpp"
#include "proxy/store/repeats.hpp"
#include "proxy/support/digest.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::decision {
namespace {

using support::digest_of;

void write_subject(const rules::Subject& subject, json::Writer& out) {
  out.member("subject", subject.id)
      .member("issuer", subject.issuer)
      .member_or_null("tenant", subject.tenant);
}

std::shared_ptr<const rules::Subject> read_subject(const json::Value& facts) {
  auto subject = std::make_shared<rules::Subject>();
  subject->id = facts["subject"].text;
  subject->issuer = facts["issuer"].text;
  subject->tenant = facts["tenant"].text;
  subject->claims = facts["claims"].text;
  subject->key_digest = facts["key_digest"].text;
  return subject;
}

}  // namespace

void write_identifiers(const rules::Request& request, json::Writer& out) {
  if (request.subject) {
    write_subject(*request.subject, out);
    out.member("claims", request.subject->claims)
        .member_if_any("key_digest", request.subject->key_digest);
  }
  out.member("method", request.method).member("client_ip", request.client_ip);
  // An unclassified request is stored too, when it may repeat one that other rules stored.
  if (request.pattern != nullptr) out.member("route", request.pattern->path);
  rules::write_captures(request.resource, out.key("resource"));
  out.member_if_any("recorded", request.recorded);
}

void read_identifiers(const json::Value& facts, rules::Request& request, rules::Pattern& pattern) {
  if (facts["subject"].is_set()) request.subject = read_subject(facts);
  request.method = facts["method"].text;
  pattern.path = facts["route"].text;
  request.pattern = facts["route"].is_set() ? &pattern : nullptr;
  request.client_ip = facts["client_ip"].text;
  request.resource = rules::read_captures(facts["resource"]);
  request.recorded = facts["recorded"].text;
}

std::string caller_digest(const rules::Subject& subject) {
  return digest_of({subject.issuer, subject.id});
}

bool is_of_tenant(const store::Record& record, const rules::Subject& subject) {
  return record.who()["tenant"].text == subject.tenant;
}

store::Record new_record(const LiveRequest& live, const Shared& shared) {
  const http::RequestHead& head = live.caller.head();
  const rules::Request& request = live.context.request;
  store::Record record;
  record.id = support::random_id();
  record.operation = request.operation->name;
  record.caller = caller_digest(*request.subject);
  if (!live.body_sha256.empty()) {
    record.fingerprint =
        digest_of({live.outgoing.method, rules::path_without_credentials(request.target),
                   request.target.query, head.headers["content-type"], live.body_sha256,
                   request.subject->tenant});
  }
  record.meaning = live.meaning;
  record.idempotency_key = live.idempotency_key;
  record.has_idempotency_key = !live.idempotency_key.empty();
  record.repeat_key = store::repeat_key(shared.store.settings.service, record, record.operation);
  json::Writer summary;
  write_subject(*request.subject, summary.begin_object());
  summary.member("target", digest_of({request.method, request.target.path}));
  const std::string path = percent::as_ascii(rules::path_without_credentials(request.target));
  summary.member("method", request.method)
      .member("path", text::clipped(without_secrets(path, request), longest_recorded));
  write_resource(request, summary);
  summary.member_if_any("meaning", live.meaning);
  record.summary = summary.end_object().str();
  return record;
}

}  // namespace holdfast::decision
