#include "proxy/identity/api_keys.hpp"

#include "formats/yaml.hpp"
#include "proxy/support/files.hpp"

namespace holdfast::identity {
namespace {

using formats::BadValue;

// The message does not quote the text, which may be a key pasted in by mistake.
std::string parse_digest(const std::string& written) {
  constexpr std::string_view prefix = "sha256:";
  constexpr std::size_t digits = 64;
  std::string digest = text::lowered(written);
  if (digest.starts_with(prefix)) digest.erase(0, prefix.size());
  if (digest.size() == digits && std::ranges::all_of(digest, text::is_hex)) return digest;
  throw BadValue("expected a key's SHA-256 digest; make one with: printf %s KEY | sha256sum");
}

std::string parse_name(const std::string& written) {
  if (text::survives_as_header(written)) return written;
  throw BadValue("must be one line of text");
}

}  // namespace

ApiKeys read_api_keys(const formats::FileRef& file, formats::Problems& problems) {
  const yaml::Document document(support::read_file(file), file.path.string(),
                                yaml::Environment::ignored, problems);
  ApiKeys keys;
  if (!document.readable()) return keys;
  for (const auto& [key, value] : document.root().entries()) {
    const std::optional<std::string> digest = key.as(parse_digest);
    if (!digest) continue;
    const yaml::Mapping entry = value.mapping({"subject", "tenant", "claims"});
    auto subject = std::make_shared<rules::Subject>();
    subject->issuer = api_key_issuer;
    subject->key_digest = *digest;
    yaml::assign(subject->id, entry.require("subject", "billing-job").as(parse_name));
    yaml::assign(subject->tenant, entry["tenant"].as(parse_name));
    if (!entry["claims"].entries().empty()) {
      subject->claims = json::Writer().value(entry["claims"].to_json()).str();
    }
    if (!keys.emplace(*digest, std::move(subject)).second) {
      key.complain("this digest is listed twice; remove one");
    }
  }
  return keys;
}

}  // namespace holdfast::identity
