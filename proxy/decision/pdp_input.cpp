#include "proxy/decision/pdp_input.hpp"

#include <fmt/core.h>
#include <map>

#include "formats/header_names.hpp"
#include "formats/media_type.hpp"
#include "rules/rules.hpp"

namespace holdfast::decision {
namespace {

using rules::BodyFormat;
using rules::Rejection;

bool all_utf8(const std::vector<percent::FormField>& fields) {
  return std::ranges::all_of(fields, [](const percent::FormField& field) {
    return text::is_utf8(field.name) && text::is_utf8(field.value);
  });
}

void join(std::string& values, std::string_view name, std::string_view value) {
  text::append(values, name == "cookie" ? "; " : ", ", value);
}

/// Nobody chose these, so an odd one is no reason to refuse the request.
std::vector<rules::Capture> all_headers(const http::Headers& fields) {
  std::map<std::string, std::string> by_name;
  for (const auto [name, value] : fields) {
    const auto [entry, is_new] = by_name.emplace(http::folded(name), value);
    if (!is_new) join(entry->second, entry->first, value);
  }
  std::vector<rules::Capture> headers;
  headers.reserve(by_name.size());
  for (auto& [name, value] : by_name)
    headers.push_back({name, text::utf8_or_latin1(std::move(value))});
  return headers;
}

}  // namespace

std::optional<Rejection> show_query(rules::Request& request, bool takes_latin1) {
  if (request.target.query.empty()) return std::nullopt;
  request.query = percent::form_fields(std::string_view(request.target.query).substr(1));
  // Half of a character cannot be escaped and half not, since servers would disagree about it.
  if (text::is_utf8(request.target.query) && all_utf8(request.query)) return std::nullopt;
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
    std::ranges::move(all_headers(fields), std::back_inserter(request.headers));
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

std::optional<Rejection> check_body_type(std::string_view content_type, bool is_compressed,
                                         const rules::Request& request) {
  const BodyFormat format = request.operation->shown_body;
  if (format == BodyFormat::not_shown) return std::nullopt;
  if (is_compressed) {
    return Rejection{415, "The policy must read this body, so it cannot be compressed."};
  }
  const formats::MediaType type(content_type);
  if (format == BodyFormat::json && !(type.is_json() && type.is_utf8())) {
    return Rejection{415, "The body must be application/json, in UTF-8."};
  }
  if (format == BodyFormat::form && !(type.is_form() && type.is_utf8())) {
    return Rejection{415, "The body must be application/x-www-form-urlencoded, in UTF-8."};
  }
  return std::nullopt;
}

std::optional<Rejection> show_body(std::string_view body, rules::Request& request) {
  if (body.empty()) return std::nullopt;
  switch (request.operation->shown_body) {
    case BodyFormat::not_shown: break;
    case BodyFormat::json: {
      const auto parsed = json::parse(body, json::Keep::objects_only, json::Numbers::ordinary);
      if (const auto* error = std::get_if<json::Error>(&parsed)) {
        return Rejection{400, fmt::format("The body is not valid JSON: {}.", error->reason)};
      }
      request.body = body;
      break;
    }
    case BodyFormat::form: {
      if (has_too_many_fields(body)) {
        return Rejection{413, fmt::format("The form has more than {} fields.", most_form_fields)};
      }
      const std::vector<percent::FormField> fields = percent::form_fields(body);
      if (!all_utf8(fields)) return Rejection{400, "The form is not valid UTF-8."};
      json::Writer out;
      rules::write_fields(fields, out);
      request.body = out.str();
    }
  }
  return std::nullopt;
}

}  // namespace holdfast::decision
