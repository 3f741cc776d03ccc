#include "proxy/pdp/question.hpp"

#include "formats/timestamp.hpp"
#include "proxy/pdp/envoy_question.hpp"
#include "rules/rules.hpp"

namespace holdfast::pdp {
namespace {

std::string_view or_default(std::string_view chosen, std::string_view fallback) {
  return chosen.empty() ? fallback : chosen;
}

void write_credential(const rules::Subject& subject, json::Writer& out) {
  out.member("issuer", subject.issuer).member_if_any("tenant", subject.tenant);
  out.key("claims").raw(subject.claims);
}

void write_request(const rules::Request& request, json::Writer& out) {
  out.key("request").begin_object();
  out.member("method", request.method).member("path", request.target.path);
  rules::write_fields(request.query, out.key("query"));
  rules::write_captures(request.headers, out.key("headers"));
  if (!request.body.empty()) out.key("body").raw(request.body);
  out.end_object();
}

void write_inputs(const Question& question, json::Writer& out) {
  out.key("inputs").begin_object();
  for (const auto& [name, json] : question.inputs) out.key(name).raw(json);
  out.end_object();
}

void write_context_members(const Question& question, json::Writer& out) {
  out.member("decision_id", question.decision_id);
  out.member_if_any("client_ip", question.request.client_ip);
  out.member("attempt", name(question.attempt));
  if (const auto& accepted = question.request.accepted_at)
    out.member("accepted_at", formats::timestamp(*accepted));
}

void write_identifiers(const rules::Request& request, json::Writer& out) {
  out.member("operation", request.operation->name);
  if (request.subject) {
    out.key("subject").begin_object().member("id", request.subject->id);
    write_credential(*request.subject, out);
    out.end_object();
  }
  rules::write_captures(request.resource, out.key("resource"));
}

void write_inputs_and_context(const Question& question, json::Writer& out) {
  write_inputs(question, out);
  out.key("context").begin_object();
  write_context_members(question, out);
  out.end_object();
}

void write_opa(const Question& question, json::Writer& out) {
  write_identifiers(question.request, out.begin_object().key("input").begin_object());
  write_request(question.request, out);
  write_inputs_and_context(question, out);
  out.end_object().end_object();
}

void write_authzen_subject(const rules::Request& request, const AuthzenSettings& settings,
                           json::Writer& out) {
  out.key("subject").begin_object();
  out.member("type", or_default(request.operation->authzen.subject_type, settings.subject_type));
  out.member("id", request.subject ? std::string_view(request.subject->id) : "anonymous");
  if (request.subject) {
    out.key("properties").begin_object();
    write_credential(*request.subject, out);
    if (!settings.subject_properties.empty()) {
      const auto claims = std::get<json::Value>(json::parse(request.subject->claims));
      for (const auto& [property, path] : settings.subject_properties) {
        const json::Value& claim = claims.at(path);
        if (claim.is_set()) out.key(property).value(claim);
      }
    }
    out.end_object();
  }
  out.end_object();
}

void write_resource_properties(const Question& question, const rules::Properties& properties,
                               json::Writer& out) {
  for (const auto& [name, text] : question.inputs) {
    std::optional<json::Value> input;
    for (const auto& [property, path] : properties) {
      if (path.front() != name) continue;
      if (!input) input = json::parse_or_absent(text);
      const json::Value& value = input->at(std::span(path).subspan(1));
      if (value.is_set()) out.key(property).value(value);
    }
  }
}

void write_authzen(const Question& question, const AuthzenSettings& settings, json::Writer& out) {
  const rules::Request& request = question.request;
  const rules::AuthzenMapping& mapping = request.operation->authzen;
  const std::string& route =
      request.pattern != nullptr ? request.pattern->path : request.target.path;
  write_authzen_subject(request, settings, out.begin_object());
  out.key("action").begin_object().member("name", or_default(mapping.action, request.method));
  out.end_object();

  out.key("resource").begin_object().member("type", or_default(mapping.resource_type, "route"));
  out.member("id", or_default(question.resource_id, route));
  out.key("properties").begin_object().member("path", request.target.path);
  rules::write_captures(request.resource, out.key("params"));
  const rules::Properties& own = mapping.resource_properties;
  write_resource_properties(question, own.empty() ? settings.resource_properties : own, out);
  out.end_object().end_object();

  out.key("context").begin_object().member("operation", request.operation->name);
  write_request(request, out);
  write_inputs(question, out);
  write_context_members(question, out);
  out.end_object().end_object();
}

}  // namespace

std::string_view name(Attempt attempt) {
  switch (attempt) {
    case Attempt::live: break;
    case Attempt::recheck: return "recheck";
    case Attempt::deferred: return "deferred";
    case Attempt::review: return "review";
  }
  return "live";
}

void write_own_facts(const Question& question, json::Writer& out) {
  write_identifiers(question.request, out);
  write_inputs_and_context(question, out);
}

void write_question(const Question& question, rules::Protocol protocol,
                    const AuthzenSettings& authzen, json::Writer& out) {
  switch (protocol) {
    case rules::Protocol::opa: return write_opa(question, out);
    case rules::Protocol::authzen: return write_authzen(question, authzen, out);
    case rules::Protocol::envoy: return write_envoy_question(question, out);
  }
}

}  // namespace holdfast::pdp
