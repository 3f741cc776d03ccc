#include "proxy/tools/authoring/explain.hpp"

#include <fmt/format.h>

#include "proxy/decision/pdp_input.hpp"
#include "proxy/http/validation.hpp"
#include "proxy/http1/parser.hpp"
#include "proxy/pdp/question.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/authoring/rules_file.hpp"

namespace holdfast::authoring {
namespace {

using rules::Rejection;
using terminal::Row;
using terminal::Tone;

struct Explanation {
  rules::Request request;
  std::optional<Rejection> rejection;
  bool is_for_the_proxy = false;
  /// Each input's name and URL.
  std::vector<rules::Capture> inputs;
  /// Empty if none is asked.
  std::string question;
};

/// By the proxy's own parser, so that the two cannot disagree.
std::variant<std::string, Rejection> target_on_the_wire(const std::string& method,
                                                        std::string_view target) {
  if (text::has_control(method) || text::has_control(target))
    return Rejection{400, "The head is not valid HTTP."};
  const std::string bytes = fmt::format("{} {} HTTP/1.1\r\nHost: explain\r\n\r\n", method, target);
  net::Buffer input;
  net::append(input, bytes);
  http1::RequestParser parser({});
  parser.read_head(input);
  const http::RequestHead head = parser.take_head();
  const auto problem = parser.problem() ? parser.problem() : http::validate(head);
  if (problem) return Rejection{problem->status, std::string(problem->detail)};
  return head.target;
}

/// What a template makes of the request. One that needs the body stays as it is written.
std::variant<std::string, Rejection> filled(const rules::Template& written,
                                            const rules::Request& request, bool is_url) {
  using Source = rules::Template::Source;
  if (std::ranges::count(written.parts(), Source::body, &rules::Template::Part::source) == 0) {
    return is_url ? written.fill_url(request) : written.fill(request);
  }
  std::string shown;
  for (const auto& [source, name] : written.parts()) {
    shown += source == Source::literal
                 ? name
                 : fmt::format("{{{}{}}}", source == Source::body ? "body." : "", name);
  }
  return shown;
}

std::optional<Rejection> put_question(const rules::Rules& rules, Explanation& out, bool authzen) {
  rules::Request& request = out.request;
  const rules::Operation& operation = *request.operation;
  if (auto rejection = decision::show_query(request, rules.shows_latin1_query)) return rejection;
  rules::Subject subject;
  subject.id = "SUBJECT";
  subject.issuer = "ISSUER";
  subject.tenant = "TENANT";
  request.subject = std::make_shared<rules::Subject>(subject);
  request.client_ip = "CLIENT_IP";
  for (const std::string& header : operation.shown_headers)
    request.headers.push_back({header, "VALUE"});
  if (operation.shows_all_headers) request.headers.push_back({"EACH-HEADER", "VALUE"});
  if (operation.shown_body != rules::BodyFormat::not_shown) request.body = "{}";

  pdp::Question question{request, "DECISION_ID", pdp::Attempt::live};
  for (const rules::Input& input : operation.inputs) {
    auto target = filled(input.target, request, true);
    if (auto* rejection = std::get_if<Rejection>(&target)) return std::move(*rejection);
    const formats::Url& url = input.endpoint.url;
    out.inputs.push_back({input.name, url.origin() + (url.socket_path.empty() ? "" : ":") +
                                          std::get<std::string>(target)});
    question.inputs.push_back({input.name, "{}"});
  }
  if (authzen && operation.authzen.resource_id) {
    auto id = filled(*operation.authzen.resource_id, request, false);
    if (auto* rejection = std::get_if<Rejection>(&id)) return std::move(*rejection);
    question.resource_id = std::get<std::string>(std::move(id));
  }
  pdp::Settings settings;
  if (authzen) settings.protocol = rules::Protocol::authzen;
  json::Writer written;
  pdp::write_question(question, settings, written);
  out.question = written.str();
  return std::nullopt;
}

std::optional<Rejection> work_out(const rules::Rules& rules, const ExplainOptions& options,
                                  Explanation& out) {
  out.request.method = text::uppered(options.method);
  auto sent = target_on_the_wire(out.request.method, options.target);
  if (auto* rejection = std::get_if<Rejection>(&sent)) return std::move(*rejection);
  auto target = rules::canonical_target(std::get<std::string>(sent), rules.paths);
  if (auto* rejection = std::get_if<Rejection>(&target)) return std::move(*rejection);
  out.request.target = std::get<rules::Target>(std::move(target));
  out.is_for_the_proxy = out.request.target.is_for_the_proxy();
  if (out.is_for_the_proxy || rules.route(out.request, false)) return std::nullopt;
  return put_question(rules, out, options.authzen);
}

std::string route_of(const rules::Request& request) {
  if (request.pattern == nullptr) return "";
  return std::string(text::trimmed(request.pattern->method + " " + request.pattern->path));
}

void print_json(const Explanation& found) {
  const rules::Request& request = found.request;
  json::Writer out;
  out.begin_object()
      .member("method", text::printable(request.method))
      .member_or_null("path", request.target.path);
  out.member_if_any("forwarded_path", request.target.verbatim_path);
  out.member_or_null("operation", request.operation != nullptr ? request.operation->name : "")
      .member_or_null("route", route_of(request));
  rules::write_captures(request.resource, out.key("resource"));
  rules::write_captures(found.inputs, out.key("inputs"));
  out.key("question").raw(found.question.empty() ? "null" : found.question);
  if (!found.question.empty()) {
    const rules::OutageRule& rule = request.operation->outage;
    out.key("executes_once")
        .boolean(request.operation->execution.once)
        .key("outage")
        .begin_object();
    out.member("treatment", name(rule.first_treatment()))
        .member_or_null("fallback", rule.local ? name(rule.treatment) : "");
    out.member("summary", describe(rule)).end_object();
  }
  if (found.rejection) {
    out.key("rejected")
        .begin_object()
        .key("status")
        .number(found.rejection->status)
        .member("detail", found.rejection->detail)
        .end_object();
  }
  terminal::print_json(out.end_object().view());
}

void print_indented(const json::Value& object, const std::string& indent) {
  for (const json::Value& member : object.children) {
    const auto is_object = [](const json::Value& value) { return value.is(json::Kind::object); };
    const std::string key = indent + json::Writer().string(member.key).str() + ": ";
    const char* comma = &member == &object.children.back() ? "" : ",";
    if (std::ranges::none_of(member.children, is_object)) {
      terminal::print_line({key, json::Writer().value(member).str(), comma});
      continue;
    }
    terminal::print_line({key, "{"});
    print_indented(member, indent + "  ");
    terminal::print_line({indent, "}", comma});
  }
}

void print_text(const Explanation& found) {
  const rules::Request& request = found.request;
  std::vector<Row> rows;
  const auto add = [&](std::string_view label, const terminal::Cell& value) {
    if (!value.text.empty()) rows.push_back({{label, Tone::faint}, value});
  };
  add("Canonical path", request.target.path);
  add("Forwarded as", request.target.verbatim_path);
  if (found.is_for_the_proxy) add("Operation", "none: Holdfast answers under /.holdfast/ itself");
  if (request.operation != nullptr) {
    add("Operation", {request.operation->name, Tone::strong});
    add("Route", request.pattern != nullptr ? route_of(request) : "none matches");
    if (request.operation->index == rules::Rules::public_routes)
      add("Question", "none: it is forwarded with no identity");
  }
  for (const auto& [name, value] : request.resource)
    add("Resource", fmt::format("{} = {}", name, value));
  for (const auto& [name, url] : found.inputs) add("Input", fmt::format("{} from {}", name, url));
  if (found.rejection)
    add("Refused",
        {fmt::format("{}: {}", found.rejection->status, found.rejection->detail), Tone::bad});
  if (found.question.empty()) return terminal::print_table({}, rows);

  add("In an outage", describe(request.operation->outage));
  if (request.operation->execution.once) add("Execution", "once; a repeat is never sent again");
  terminal::print_table({}, rows);
  terminal::print_line();
  terminal::print_line(
      {{"The question; capitals and empty objects stand for what a real request supplies:",
        Tone::faint}});
  terminal::print_line({"{"});
  print_indented(json::parse_or_absent(found.question), "  ");
  terminal::print_line({"}"});
}

}  // namespace

int explain(const ExplainOptions& options) {
  formats::Problems problems;
  const rules::Rules rules = load_rules(options.rules_file, problems);
  terminal::print(problems);
  if (!problems.empty()) return 1;
  Explanation found;
  found.rejection = work_out(rules, options, found);
  options.json ? print_json(found) : print_text(found);
  return found.rejection ? 1 : 0;
}

}  // namespace holdfast::authoring
