#include "proxy/decision/pdp_input.hpp"

#include <fmt/core.h>

#include "formats/media_type.hpp"
#include "proxy/http/header_names.hpp"
#include "rules/rules.hpp"

namespace holdfast::decision {
namespace {

using rules::BodyFormat;
using rules::Rejection;

constexpr std::size_t most_form_fields = 10'000;

bool all_utf8(const std::vector<percent::FormField>& fields) {
  return std::ranges::all_of(fields, [](const percent::FormField& field) {
    return text::is_utf8(field.name) && text::is_utf8(field.value);
  });
}

}  // namespace

std::optional<Rejection> show_query(rules::Request& request) {
  if (request.target.query.empty()) return std::nullopt;
  request.query = percent::form_fields(std::string_view(request.target.query).substr(1));
  // It is stored and shown as it came, so half of a character cannot be escaped and half not.
  if (!text::is_utf8(request.target.query) || !all_utf8(request.query))
    return Rejection{400, "The query is not valid UTF-8."};
  return std::nullopt;
}

std::optional<Rejection> show_headers(const http::Headers& fields, rules::Request& request) {
  for (const std::string& wanted : request.operation->shown_headers) {
    const std::string canonical = http::folded(wanted);
    std::optional<std::string> joined;
    for (const auto [name, value] : fields) {
      if (!http::folds_to(name, canonical)) continue;
      if (joined) {
        text::append(*joined, wanted == "cookie" ? "; " : ", ", value);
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
  if (format == BodyFormat::form &&
      !(type.essence() == "application/x-www-form-urlencoded" && type.is_utf8())) {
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
      if (static_cast<std::size_t>(std::ranges::count(body, '&')) >= most_form_fields) {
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
