#include "rules/http_yaml.hpp"

#include "rules/policy_headers.hpp"

namespace holdfast::rules {
namespace {

Cors read_cors(const yaml::Value& value) {
  if (!value) return {};
  const yaml::Mapping keys = value.mapping({"origins", "credentials"});
  Cors cors;
  cors.origins = keys.require("origins", R"(["https://app.example"])").each_as(parse_origin);
  yaml::assign(cors.credentials, keys["credentials"].boolean());
  if (cors.credentials && cors.names("*"))
    keys["origins"].complain(
        "'*' with credentials would let any page act as your users; name the origins");
  return cors;
}

PathCase read_path_case(const yaml::Value& value) {
  const auto chosen = value.choice({"refuse", "insensitive", "sensitive"});
  if (chosen == "insensitive") return PathCase::insensitive;
  return chosen == "sensitive" ? PathCase::sensitive : PathCase::refuse;
}

}  // namespace

void read_http_settings(const yaml::Mapping& keys, Rules& rules) {
  PathSettings& paths = rules.paths;
  paths.keeps_encoded_slashes = keys["encoded_slashes"].choice({"refuse", "keep"}) == "keep";
  paths.keeps_parameters = keys["path_parameters"].choice({"refuse", "keep"}) == "keep";
  const PathCase letter_case = read_path_case(keys["path_case"]);
  rules.table = RouteTable(letter_case);
  paths.opaque = keys["opaque_paths"].each_as(
      [&](const std::string& written) { return OpaquePath(written, letter_case); });
  if (keys["json_key_case"].choice({"refuse", "sensitive"}) == "sensitive")
    rules.shown_keys = json::Keys::distinct;
  rules.shows_latin1_query = keys["non_utf8_query"].choice({"refuse", "latin1"}) == "latin1";
  if (const std::optional<bool> obeys = keys["form_method_override"].boolean())
    rules.form_method_override = *obeys ? FormOverride::obeyed : FormOverride::ignored;
  yaml::assign(rules.header_method_override, keys["header_method_override"].boolean());
  yaml::assign(rules.cors_preflight, keys["cors_preflight"].boolean());
  rules.cors = read_cors(keys["cors"]);
  rules.policy_headers = keys["policy_headers"].each_as(parse_policy_header);
}

}  // namespace holdfast::rules
