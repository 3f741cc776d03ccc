#include "proxy/snapshot/bundle.hpp"

#include <fmt/core.h>

#include "formats/text.hpp"
#include "proxy/support/clock.hpp"
#include "proxy/support/digest.hpp"

namespace holdfast::snapshot {
namespace {

constexpr std::string_view signatures_name = ".signatures.json";
constexpr std::string_view manifest_name = ".manifest";

bool is_json_file(std::string_view name) {
  return name == manifest_name || name == "data.json" || name.ends_with("/data.json");
}

json::Value parse_file(std::string_view name, std::string_view content) {
  // Bounds the memory of the parsed form, which is spent before the file's hash is known.
  constexpr std::ptrdiff_t most_values = 1'000'000;
  if (std::ranges::count_if(content, [](char c) { return c == ',' || c == '[' || c == '{'; }) >
      most_values) {
    throw Refused(fmt::format("{} holds more than a million values", name));
  }
  auto parsed = json::parse(content);
  if (const auto* error = std::get_if<json::Error>(&parsed)) {
    throw Refused(fmt::format("{} is not valid JSON: {}", name, error->reason));
  }
  return std::get<json::Value>(std::move(parsed));
}

/// As Go writes a string with HTML escaping off.
void append_canonical(std::string_view text, std::string& out) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  out += '"';
  while (!text.empty()) {
    const bool is_separator = text.starts_with("\u2028") || text.starts_with("\u2029");
    if (const std::size_t at = special.find(text.front()); at != std::string_view::npos) {
      text::append(out, "\\", letters.substr(at, 1));
    } else if (is_separator) {
      out += text.starts_with("\u2028") ? "\\u2028" : "\\u2029";
    } else if (static_cast<unsigned char>(text.front()) < ' ') {
      text::append(out, "\\u00", text::hex(text.substr(0, 1)));
    } else {
      out += text.front();
    }
    text.remove_prefix(is_separator ? 3 : 1);
  }
  out += '"';
}

/// The form in which OPA hashes JSON: sorted keys, no spaces, numbers as written. Not RFC 8785.
void append_canonical(json::Value& value, std::string& out) {
  const bool is_object = value.is(json::Kind::object);
  if (value.is(json::Kind::string)) {
    append_canonical(value.text, out);
  } else if (!is_object && !value.is(json::Kind::array)) {
    out += value.is_set() ? value.text : "null";
  } else {
    if (is_object) std::ranges::sort(value.children, {}, &json::Value::key);
    out += is_object ? '{' : '[';
    for (json::Value& child : value.children) {
      if (&child != value.children.data()) out += ',';
      if (is_object) append_canonical(child.key, out);
      if (is_object) out += ':';
      append_canonical(child, out);
    }
    out += is_object ? '}' : ']';
  }
}

/// Takes the signature out of `files`, and returns what it signs.
json::Value signed_claims(Files& files, const identity::KeySet& keys, std::string_view algorithm) {
  const auto found = files.find(signatures_name);
  if (found == files.end()) throw Refused("it is not signed");
  const json::Value file = parse_file(signatures_name, found->second);
  files.erase(found);
  const std::vector<json::Value>& signatures = file["signatures"].children;
  const auto jws =
      signatures.size() == 1 ? identity::Jws::parse(signatures.front().text) : std::nullopt;
  if (!jws) throw Refused("it must have exactly one signature");
  if (jws->header["alg"].string() != algorithm ||
      std::ranges::none_of(keys, [&](const identity::Key& key) { return key.verifies(*jws); })) {
    throw Refused(fmt::format("it is not signed with {} by snapshot.public_key_file", algorithm));
  }
  return parse_file("its signature", jws->payload);
}

std::map<std::string, std::string> signed_hashes(const json::Value& claims) {
  std::map<std::string, std::string> hashes;
  for (const json::Value& file : claims["files"].children) {
    const std::string name = normal_name(file["name"].text);
    if (file["algorithm"].text != "SHA-256" || !hashes.emplace(name, file["hash"].text).second) {
      throw Refused("its signature must list each file once, with SHA-256");
    }
  }
  return hashes;
}

void read_revision(const json::Value& manifest, Bundle& bundle) {
  constexpr std::size_t longest_label = 1024;
  const std::string_view written = manifest["revision"].string().value_or("");
  const std::optional<std::int64_t> sequence = sequence_in(manifest);
  const std::optional<std::int64_t> revision = sequence ? sequence : whole_number(written);
  if (!revision) {
    throw Refused(fmt::format(
        "its revision, '{:.80}', is not a whole number; build it with one as --revision, or as "
        "metadata.sequence in its manifest",
        written));
  }
  if (written.size() > longest_label)
    throw Refused(fmt::format("its revision is over {} bytes long", longest_label));
  bundle.revision = *revision;
  if (sequence) bundle.label = written;
}

}  // namespace

std::optional<std::int64_t> whole_number(std::string_view written) {
  const auto number = text::to_number<std::int64_t>(written);
  return number && *number >= 0 && std::to_string(*number) == written ? number : std::nullopt;
}

std::optional<std::int64_t> sequence_in(const json::Value& manifest) {
  return whole_number(manifest["metadata"]["sequence"].text);
}

void Bundle::check_scope(const std::optional<std::string>& wanted) const {
  if (scope == wanted.value_or("")) return;
  if (!wanted) {
    throw Refused(fmt::format(
        "it is signed for the scope '{:.80}'; set snapshot.scope to that if it is meant for this "
        "deployment",
        scope));
  }
  throw Refused(scope.empty()
                    ? fmt::format("it is signed with no scope, and snapshot.scope is '{}'", *wanted)
                    : fmt::format("it is signed for the scope '{:.80}', and snapshot.scope is '{}'",
                                  scope, *wanted));
}

// A signature does not prove freshness: a stuck mirror could confirm an old bundle for ever.
void check_signed_age(std::optional<WallTime> signed_at, std::optional<Duration> limit) {
  if (!limit) return;
  if (!signed_at)
    throw Refused("snapshot.max_signed_age is set, and it does not say when it was signed");
  if (std::chrono::abs(support::wall_time() - *signed_at) > *limit)
    throw Refused("it was not signed within snapshot.max_signed_age of now");
}

Bundle Bundle::verify(std::string_view archive, const identity::KeySet& keys,
                      std::string_view algorithm) {
  Bundle bundle;
  bundle.files = unpack(archive);
  if (bundle.files.contains("patch.json"))
    throw Refused("it is a delta bundle, which cannot be verified");
  const json::Value claims = signed_claims(bundle.files, keys, algorithm);
  std::map<std::string, std::string> hashes = signed_hashes(claims);
  std::string content;
  for (auto& [name, bytes] : bundle.files) {
    if (!is_json_file(name) && !name.ends_with(".rego")) {
      throw Refused(
          fmt::format("it holds {}, which is neither Rego, data.json nor the manifest", name));
    }
    const auto expected = hashes.extract(name);
    if (!expected) {
      throw Refused(fmt::format("its signature does not cover {}{}", name,
                                name.starts_with("../") ? ", which is not a plain name" : ""));
    }
    if (is_json_file(name)) {
      json::Value document = parse_file(name, bytes);
      bytes.clear();
      append_canonical(document, bytes);
    }
    if (support::sha256(bytes) != expected.mapped())
      throw Refused(fmt::format("{} was changed after it was signed", name));
    if (name != manifest_name) text::append(content, expected.mapped(), name, "\n");
  }
  if (!hashes.empty())
    throw Refused(fmt::format("{} was removed after it was signed", hashes.begin()->first));
  const auto found = bundle.files.find(manifest_name);
  if (found == bundle.files.end()) throw Refused("it has no manifest; build it with --revision");

  const json::Value manifest = parse_file(manifest_name, found->second);
  read_revision(manifest, bundle);
  bundle.scope = claims["scope"].text;
  bundle.digest = "sha256:" + support::sha256(archive);
  bundle.content = support::sha256(content);
  const json::Value& issued =
      claims["iat"].is_set() ? claims["iat"] : manifest["metadata"]["issued_at"];
  if (const std::optional<double> seconds = issued.number())
    bundle.signed_at = from_unix_seconds(*seconds);
  return bundle;
}

}  // namespace holdfast::snapshot
