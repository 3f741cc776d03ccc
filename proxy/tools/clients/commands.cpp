#include "proxy/tools/clients/commands.hpp"

#include <fmt/format.h>

#include <functional>

#include "formats/json_writer.hpp"
#include "formats/percent.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/clients/views.hpp"

namespace holdfast::clients {
namespace {

using View = void (*)(const json::Value&);

int present(const Options& options, View view,
            const std::function<json::Value(const AdminClient&)>& ask) {
  try {
    const json::Value answer = ask(AdminClient(options.connection));
    options.json ? terminal::print_json(json::Writer().value(answer).view()) : view(answer);
    return 0;
  } catch (const Refused& refused) {
    if (options.json) terminal::print_json(refused.problem());
    throw;
  }
}

json::Value follow_pages(const AdminClient& client, std::string_view collection,
                         const Options& options) {
  constexpr std::size_t largest_page = 1000;
  std::string filter = "&state=" + percent::encoded(options.state);
  for (const auto& [name, value] : {std::pair("operation", options.operation),
                                    {"subject", options.subject},
                                    {"search", options.search},
                                    {"order", options.order}}) {
    if (!value.empty()) filter += fmt::format("&{}={}", name, percent::encoded(value));
  }
  json::Writer out;
  out.begin_object().key(collection).begin_array();
  std::string next;
  std::size_t left = options.limit;
  for (bool more = true; more; more = left > 0 && !next.empty()) {
    const json::Value page =
        client.get(fmt::format("/v1/{}?limit={}&after={}{}", collection,
                               std::min(left, largest_page), percent::encoded(next), filter),
                   collection);
    for (const json::Value& item : page[collection].children) out.value(item);
    left -= std::min(left, page[collection].children.size());
    next = page["next"].string().value_or("");
  }
  return json::parse_or_absent(out.end_array().member_or_null("next", next).end_object().view());
}

}  // namespace

int health(const Options& options) {
  AdminClient(options.connection).require_ready();
  options.json ? terminal::print_json(R"({"ready":true})") : terminal::print_line({"ready"});
  return 0;
}

int status(const Options& options) {
  return present(options, print_status,
                 [](const AdminClient& client) { return client.get("/v1/status", "steps"); });
}

int list(std::string_view collection, const Options& options) {
  return present(
      options, collection == "requests" ? print_requests : print_findings,
      [&](const AdminClient& client) { return follow_pages(client, collection, options); });
}

int show_request(const Options& options) {
  return present(options, print_request, [&](const AdminClient& client) {
    return client.get("/v1/requests/" + percent::encoded(options.id), "checklist");
  });
}

int act(std::string_view collection, std::string_view action, const Options& options) {
  json::Writer body;
  body.begin_object()
      .member_if_any("reason", options.reason)
      .member_if_any("rules_version", options.rules_version)
      .member_if_any("checklist_digest", options.checklist_digest);
  if (action == "resolve") body.key("delivered").boolean(options.delivered);
  if (action == "approve") {
    body.key("checklist").begin_array();
    for (const std::string& item : options.checklist) body.string(text::trimmed(item));
    body.end_array();
  }
  body.end_object();

  const std::string id = collection == "replay" ? "" : percent::encoded(options.id) + "/";
  View view = print_replay;
  if (!id.empty()) view = collection == "requests" ? print_request : print_finding;
  return present(options, view, [&](const AdminClient& client) {
    json::Value answer = client.post(fmt::format("/v1/{}/{}{}", collection, id, action),
                                     body.view(), id.empty() ? "replay_paused" : "operation");
    if (!options.json)
      terminal::print_line({{"Service: ", terminal::Tone::faint}, client.whereabouts()});
    return answer;
  });
}

}  // namespace holdfast::clients
