#include "proxy/decision/meaning.hpp"

#include "formats/canonical_json.hpp"
#include "formats/media_type.hpp"
#include "proxy/decision/footprint.hpp"
#include "proxy/decision/shown_body.hpp"
#include "proxy/support/digest.hpp"

namespace holdfast::decision {
namespace {

std::string canonical_form(const std::vector<percent::FormField>& fields) {
  std::string form;
  for (const auto& [name, value] : fields)
    text::append(form, percent::encoded(name), "=", percent::encoded(value), "&");
  return form;
}

/// Each part with its length in place of the boundary.
std::string canonical_multipart(std::string_view body, std::string_view boundary) {
  const std::string delimiter = "--" + std::string(boundary);
  std::string parts;
  while (!body.empty()) {
    const std::string_view part = body.substr(0, body.find(delimiter));
    text::append(parts, std::to_string(part.size()), ":", part);
    body.remove_prefix(std::min(body.size(), part.size() + delimiter.size()));
  }
  return parts;
}

std::string without_gzip_time(std::string body) {
  constexpr std::size_t time_starts = 4;
  constexpr std::size_t time_size = 4;
  if (body.starts_with("\x1f\x8b") && body.size() > time_starts) body.erase(time_starts, time_size);
  return body;
}

/// Without the parameters that only say how this copy was written.
std::string canonical_type(std::string_view header) {
  std::string type;
  while (!header.empty()) {
    std::string part = text::lowered(text::trimmed(text::take_until(header, ';')));
    std::erase(part, '"');
    if (!part.starts_with("boundary=") && part != "charset=utf-8") text::append(type, part, ";");
  }
  return type;
}

std::optional<std::string_view> boundary_of(const formats::MediaType& type) {
  constexpr std::size_t longest = 70;
  const std::vector<std::string_view> boundaries = type.parameter("boundary");
  if (!type.essence().starts_with("multipart/") || boundaries.size() != 1 ||
      boundaries[0].size() > longest)
    return std::nullopt;
  return boundaries[0];
}

std::size_t footprint_of_canonical(std::size_t body, const http::Headers& headers) {
  const formats::MediaType type(headers["content-type"]);
  if (headers.count("content-encoding") > 0 || boundary_of(type)) return 2 * body;
  return type.is_json() || type.is_form() ? footprint::of_showing(rules::BodyFormat::json, body)
                                          : 0;
}

/// Nothing if it has only the one spelling.
std::optional<std::string> canonical_body(const std::string& body, const http::Headers& headers) {
  if (headers.count("content-encoding") > 0) return without_gzip_time(body);
  const formats::MediaType type(headers["content-type"]);
  if (const auto boundary = boundary_of(type)) return canonical_multipart(body, *boundary);
  if (type.is_json()) return json::canonical(body);
  if (type.is_form() && !has_too_many_fields(body))
    return canonical_form(percent::form_fields(body));
  return std::nullopt;
}

}  // namespace

bool digest_contents(LiveRequest& live) {
  if (!live.body_sha256.empty()) return true;
  const std::string& body = live.caller.body();
  const http::Headers& headers = live.caller.head().headers;
  const rules::Request& request = live.context.request;
  live.body_sha256 = support::sha256(body);
  // With no key, only a multipart request is known by its meaning. Its boundary is random, so no
  // retry of it would be known otherwise.
  if (live.idempotency_key.empty() && !boundary_of(formats::MediaType(headers["content-type"])))
    return true;
  Share parsed(live.caller.memory().account());
  if (!parsed.take(footprint_of_canonical(body.size(), headers))) return false;

  const std::optional<std::string> canonical = canonical_body(body, headers);
  const std::string& path = request.target.has_opaque_tail
                                ? request.target.path
                                : rules::path_without_credentials(request.target);
  const std::string_view query = request.target.query;
  live.meaning = support::digest_of(
      {live.outgoing.method, path,
       canonical_form(percent::form_fields(query.substr(query.empty() ? 0 : 1))),
       canonical_type(headers["content-type"]), canonical ? support::sha256(*canonical) : "",
       canonical ? "" : live.body_sha256, request.subject->tenant});
  return true;
}

}  // namespace holdfast::decision
