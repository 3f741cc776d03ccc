#include "proxy/decision/pdp_input.hpp"

#include <fmt/core.h>
#include <map>

#include "formats/header_names.hpp"
#include "proxy/decision/envoy_input.hpp"
#include "rules/rules.hpp"

namespace holdfast::decision {
namespace {

using rules::Rejection;

void join(std::string& values, std::string_view name, std::string_view value,
          std::string_view separator = ", ") {
  text::append(values, name == "cookie" ? "; " : separator, value);
}

/// Nobody chose these, so an odd one is no reason to refuse the request.
std::vector<rules::Capture> all_headers(const http::Headers& fields, bool as_envoy) {
  std::map<std::string, std::string> by_name;
  for (const auto [name, value] : fields) {
    const auto [entry, is_new] =
        by_name.emplace(as_envoy ? text::lowered(name) : http::folded(name), value);
    if (!is_new) join(entry->second, entry->first, value, as_envoy ? "," : ", ");
  }
  std::vector<rules::Capture> headers;
  headers.reserve(by_name.size());
  for (auto& [name, value] : by_name)
    headers.push_back({name, text::utf8_or_latin1(std::move(value))});
  return headers;
}

}  // namespace

std::optional<Rejection> show_query(rules::Request& request, bool takes_latin1) {
  if (request.operation->asks_as_envoy) {
    if (auto rejection = check_as_plugin(request.target.query, "query")) return rejection;
  }
  return read_query(request, takes_latin1);
}

std::optional<Rejection> read_query(rules::Request& request, bool takes_latin1) {
  if (request.target.query.empty()) return std::nullopt;
  request.query = percent::form_fields(std::string_view(request.target.query).substr(1));
  // Half of a character cannot be escaped and half not, since servers would disagree about it.
  if (text::is_utf8(request.target.query) && percent::all_utf8(request.query)) return std::nullopt;
  if (!takes_latin1)
    return Rejection{400,
                     "The query is not valid UTF-8. The rules can set non_utf8_query: latin1."};
  for (auto& [name, value] : request.query) {
    name = text::utf8_or_latin1(std::move(name));
    value = text::utf8_or_latin1(std::move(value));
  }
  std::ranges::stable_sort(request.query, {}, &percent::FormField::name);
  return std::nullopt;
}

std::optional<Rejection> show_headers(const http::Headers& fields, rules::Request& request) {
  if (request.operation->shows_all_headers)
    std::ranges::move(all_headers(fields, request.operation->asks_as_envoy),
                      std::back_inserter(request.headers));
  for (const std::string& wanted : request.operation->shown_headers) {
    const std::string canonical = http::folded(wanted);
    std::optional<std::string> joined;
    for (const auto [name, value] : fields) {
      if (!http::folds_to(name, canonical)) continue;
      if (joined) {
        join(*joined, wanted, value);
      } else {
        joined = value;
      }
    }
    if (!joined) continue;
    if (!text::is_utf8(*joined)) {
      return Rejection{400, fmt::format("The {} header is not valid UTF-8.", wanted)};
    }
    request.headers.push_back({wanted, std::move(*joined)});
  }
  return std::nullopt;
}

}  // namespace holdfast::decision
