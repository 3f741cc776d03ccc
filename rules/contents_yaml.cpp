#include "rules/contents_yaml.hpp"

#include <fmt/core.h>

#include <set>

#include "formats/text.hpp"
#include "rules/credentials.hpp"

namespace holdfast::rules {
namespace {

std::string parse_header_name(const std::string& written) {
  if (text::is_token(written)) return text::lowered(written);
  throw formats::BadValue(
      fmt::format("'{}' is not a header's name; list names like [accept, x-region]", written));
}

void read_shown_headers(const yaml::Value& value, Operation& operation) {
  std::set<std::string> names;
  for (const yaml::Value& item : value.items()) {
    const std::optional<std::string> name = item.as(parse_header_name);
    if (!name) continue;
    if (name->find('*') != std::string::npos || (name == "all" && !value.is_scalar())) {
      item.complain(
          fmt::format("'{}' would be taken for one header's name; to show every header, write "
                      "'headers: all'",
                      *name));
    }
    names.insert(*name);
  }
  operation.shows_all_headers = value.is_scalar() && names.erase("all") > 0;
  operation.shown_headers.assign(names.begin(), names.end());
}

void read_send(const yaml::Value& value, Operation& operation) {
  const yaml::Mapping keys = value.mapping({"headers", "body"});
  read_shown_headers(keys["headers"], operation);
  if (operation.asks_as_envoy) {
    operation.shows_all_headers = true;
    operation.shown_headers.clear();
  }
  const auto format = keys["body"].choice({"json", "form", "auto"});
  operation.shown_body = BodyFormat::not_shown;
  if (format == "json") operation.shown_body = BodyFormat::json;
  if (format == "form") operation.shown_body = BodyFormat::form;
  if (format == "auto") operation.shown_body = BodyFormat::by_type;
}

std::vector<std::string> read_recorded_names(const yaml::Value& value) {
  const std::vector<std::string> written = value.texts();
  const std::set<std::string> names(written.begin(), written.end());
  for (const std::string& name : names) {
    if (names_a_secret(name))
      value.warn(
          fmt::format("'{}' names a secret, so the evidence gets [hidden] in its place", name));
  }
  return {names.begin(), names.end()};
}

}  // namespace

void read_contents(const yaml::Mapping& keys, const Deployment& deployment, Operation& operation) {
  if (keys["send"]) read_send(keys["send"], operation);
  if (keys["record"]) {
    const yaml::Mapping record = keys["record"].mapping({"query", "body"});
    for (const yaml::Value& item : record["body"].items()) {
      if (item.is_scalar() && item.text().value_or("").starts_with("$."))
        item.complain("write a path as its keys with dots between them, like params.name");
    }
    operation.record = {read_recorded_names(record["query"]), read_recorded_names(record["body"])};
  }
  const std::optional<std::size_t> limit = keys["max_body"].size(1, 1024 * mebibyte);
  if (limit) operation.max_body = limit;
  if (limit > deployment.buffered_total)
    keys["max_body"].complain(
        "is more than limits.buffered_total in the configuration; raise that");
}

}  // namespace holdfast::rules
