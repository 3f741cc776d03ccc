#include "proxy/decision/shown_body.hpp"

#include <fmt/core.h>

#include <map>

#include "formats/media_type.hpp"
#include "formats/multipart.hpp"
#include "proxy/support/base64.hpp"

namespace holdfast::decision {
namespace {

using rules::BodyFormat;
using rules::Rejection;

BodyFormat format_of(const rules::Request& request, const formats::MediaType& type) {
  if (request.operation->shown_body != BodyFormat::by_type) return request.operation->shown_body;
  if (type.is_json()) return BodyFormat::json;
  if (type.is_form()) return BodyFormat::form;
  return type.essence() == "multipart/form-data" ? BodyFormat::multipart : BodyFormat::unparsed;
}

std::optional<Rejection> check_json(std::string_view text, std::string_view what) {
  const auto parsed = json::parse(text, json::Keep::objects_only, json::Numbers::ordinary);
  const auto* error = std::get_if<json::Error>(&parsed);
  if (error == nullptr) return std::nullopt;
  return Rejection{400, fmt::format("{} is not valid JSON: {}.", what, error->reason)};
}

std::optional<Rejection> show_form(std::string_view body, rules::Request& request) {
  if (has_too_many_fields(body))
    return Rejection{413, fmt::format("The form has more than {} fields.", most_form_fields)};
  const std::vector<percent::FormField> fields = percent::form_fields(body);
  if (!percent::all_utf8(fields)) return Rejection{400, "The form is not valid UTF-8."};
  json::Writer out;
  rules::write_fields(fields, out);
  request.body = out.str();
  return std::nullopt;
}

std::optional<Rejection> show_multipart(std::string_view content_type, std::string_view body,
                                        rules::Request& request) {
  const auto parts = formats::form_parts(content_type, body, most_form_fields);
  if (!parts) {
    return Rejection{
        400, fmt::format("The multipart body is not well formed, or has more than {} parts.",
                         most_form_fields)};
  }
  std::map<std::string_view, std::vector<const formats::FormPart*>> by_name;
  for (const formats::FormPart& part : *parts) by_name[part.name].push_back(&part);
  json::Writer out;
  out.begin_object();
  for (const auto& [name, same] : by_name) {
    if (!text::is_utf8(name)) return Rejection{400, "A part's name is not valid UTF-8."};
    out.key(name).begin_array();
    for (const formats::FormPart* part : same) {
      const formats::MediaType type(part->content_type);
      if (type.is_json() ? !type.is_utf8() : !type.extends_ascii())
        return Rejection{415, "The policy must read each part, so its charset must be UTF-8."};
      if (!type.is_json()) {
        out.string(text::utf8_or_latin1(std::string(part->content)));
      } else if (auto rejection = check_json(part->content, "A part")) {
        return rejection;
      } else {
        out.raw(part->content);
      }
    }
    out.end_array();
  }
  request.body = out.end_object().str();
  return std::nullopt;
}

rules::Capture as_envoy_sends(std::string_view body) {
  if (text::is_utf8(body)) return {"body", json::Writer().string(body).str()};
  return {"rawBody", json::Writer().string(support::to_base64(body)).str()};
}

}  // namespace

std::optional<Rejection> check_body_type(std::string_view content_type, bool is_compressed,
                                         const rules::Request& request) {
  if (request.operation->shown_body == BodyFormat::not_shown) return std::nullopt;
  if (is_compressed) {
    return Rejection{415, "The policy must read this body, so it cannot be compressed."};
  }
  const formats::MediaType type(content_type);
  const BodyFormat format = format_of(request, type);
  if (format == BodyFormat::json && !(type.is_json() && type.is_utf8())) {
    return Rejection{415, "The body must be application/json, in UTF-8."};
  }
  if (format == BodyFormat::form && !(type.is_form() && type.is_utf8())) {
    return Rejection{415, "The body must be application/x-www-form-urlencoded, in UTF-8."};
  }
  // Some servers stop at the comma, and would parse what the policy was shown as bytes.
  if (format == BodyFormat::unparsed && !type.essence().empty() &&
      !text::is_word(type.essence(), "/!#$&^_.+-"))
    return Rejection{415, "The policy must read this body, so it must have one media type."};
  return std::nullopt;
}

std::optional<Rejection> show_body(std::string_view content_type, std::string_view body,
                                   rules::Request& request) {
  if (body.empty() || request.operation->shown_body == BodyFormat::not_shown) return std::nullopt;
  const BodyFormat format = format_of(request, formats::MediaType(content_type));
  request.body_is_form = format == BodyFormat::form || format == BodyFormat::multipart;
  if (request.operation->asks_as_envoy) request.sent_body = as_envoy_sends(body);
  if (format == BodyFormat::form) return show_form(body, request);
  if (format == BodyFormat::multipart) return show_multipart(content_type, body, request);
  if (format != BodyFormat::json) return std::nullopt;
  if (auto rejection = check_json(body, "The body")) return rejection;
  request.body = body;
  return std::nullopt;
}

}  // namespace holdfast::decision
