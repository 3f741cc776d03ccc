#include "proxy/tools/diagnosis/envoy_fields.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "proxy/tools/diagnosis/rego_inputs.hpp"

namespace holdfast::diagnosis {
namespace {

/// A field, with all that is below it.
struct Field {
  RegoPath path;
  bool is_sent = true;
  /// What would have it sent.
  std::string_view setting{};
};

RegoPath split(std::string_view text, char separator) {
  RegoPath path;
  while (!text.empty()) path.emplace_back(text::take_until(text, separator));
  return path;
}

std::vector<Field> fields_of(const rules::Rules& rules,
                             const std::optional<net::ServerTls>& listener) {
  std::vector<Field> fields;
  const auto add = [&](std::string_view parent, std::string_view names, bool is_sent = true,
                       std::string_view setting = {}) {
    for (const std::string_view name : text::list_items(names))
      fields.push_back({split(std::string(parent).append(name), '.'), is_sent, setting});
  };
  add("", "parsed_path, parsed_query, truncated_body, version");
  add("attributes.", "request.time, metadataContext.filterMetadata.holdfast");
  add("attributes.source.address.socketAddress.", "address, portValue");
  add("attributes.destination.address.socketAddress.", "address, portValue");
  add("attributes.request.http.", "id, method, path, host, scheme, protocol, size, headers");
  const bool sends_body = std::ranges::any_of(rules.operations, [](const rules::Operation& each) {
    return each.shown_body != rules::BodyFormat::not_shown;
  });
  add("", "parsed_body, attributes.request.http.body, attributes.request.http.rawBody", sends_body,
      "send.body");
  add("attributes.", "destination.principal, tlsSession.sni", listener.has_value(), "tls");
  add("", "source_principal, attributes.source.principal, attributes.source.certificate",
      listener && listener->client_ca_file, "tls.client_ca_file");
  for (const rules::Operation& operation : rules.operations) {
    for (const rules::Capture& extension : operation.context_extensions)
      fields.push_back({{"attributes", "contextExtensions", extension.name}});
  }
  add("attributes.", "contextExtensions", false, "envoy.context_extensions");
  return fields;
}

std::string_view why_unsent(std::string_view setting) {
  if (setting == "send.body") return ", since no rule sends one";
  return setting == "pdp.protocol" ? "" : " without this setting";
}

}  // namespace

void check_envoy_fields(std::string_view policies, std::string_view target,
                        const rules::Rules& rules, const std::optional<net::ServerTls>& listener,
                        Checks& checks) {
  constexpr std::string_view api = "/v1/";
  const json::Value listed = json::parse_or_absent(policies);
  if (!listed["result"].is(json::Kind::array)) {
    checks.push_back({"pdp.url", Check::Verdict::warning,
                      "OPA's /v1/policies cannot be read, so the fields that the policy reads were "
                      "not checked"});
    return;
  }
  target = target.substr(0, target.find('?'));
  const std::size_t start = target.find("/v1/data");
  // Behind another path, any rule may be the one that decides.
  const RegoPath decision =
      split(start == std::string_view::npos ? "data" : target.substr(start + api.size()), '/');
  const std::vector<Field> fields = fields_of(rules, listener);
  std::set<std::pair<std::string_view, std::string>> missing;
  for (const RegoPath& path : inputs_read(listed["result"], decision)) {
    // The first key that no field has, and what would have that key sent.
    std::size_t known = 0;
    std::string_view setting = "pdp.protocol";
    bool is_sent = false;
    for (const Field& field : fields) {
      const auto [in_path, in_field] = std::ranges::mismatch(
          path, field.path,
          [](const std::string& a, const std::string& b) { return a == b || a == "*"; });
      const bool overlaps = in_path == path.end() || in_field == field.path.end();
      is_sent = is_sent || (overlaps && field.is_sent);
      if (overlaps) setting = field.setting;
      known = std::max(known, static_cast<std::size_t>(in_path - path.begin()));
    }
    if (is_sent) continue;
    const std::span named(path.data(), std::min(path.size(), known + 1));
    missing.emplace(setting, fmt::format("input.{}", fmt::join(named, ".")));
  }
  for (const auto& [setting, field] : missing) {
    checks.push_back(
        {std::string(setting), Check::Verdict::failed,
         fmt::format("the policy reads {}, which is never sent{}", field, why_unsent(setting))});
  }
}

}  // namespace holdfast::diagnosis
