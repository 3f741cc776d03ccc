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

std::shared_ptr<rules::Subject> read_key(const yaml::Entry& written) {
  std::optional<std::string> digest = written.key.as(parse_digest);
  if (!digest) return nullptr;
  const yaml::Mapping entry = written.value.mapping({"subject", "tenant", "claims"});
  auto subject = std::make_shared<rules::Subject>();
  subject->issuer = api_key_issuer;
  subject->key_digest = std::move(*digest);
  yaml::assign(subject->id, entry.require("subject", "billing-job").as(parse_name));
  yaml::assign(subject->tenant, entry["tenant"].as(parse_name));
  if (!entry["claims"].entries().empty())
    subject->claims = json::Writer().value(entry["claims"].to_json()).str();
  return subject;
}

}  // namespace

ApiKeys read_api_keys(const formats::FileRef& file, formats::Problems& problems) {
  constexpr std::size_t largest_file = 64 * mebibyte;
  constexpr std::size_t most_problems = 1000;
  const std::size_t problems_before = problems.count();
  ApiKeys keys;
  const auto add = [&](const yaml::Entry& entry) {
    if (problems.count() > problems_before + most_problems)
      throw support::BadFile(file, "has too many errors to read further");
    const SubjectPtr subject = read_key(entry);
    return !subject || keys.emplace(subject->key_digest, subject).second;
  };
  const yaml::Document document(support::read_file(file, largest_file), file.path.string(),
                                problems, [&](const yaml::Entry& entry) {
                                  if (!add(entry))
                                    entry.key.complain("this digest is listed twice; remove one");
                                });
  // As in any merge, what the mapping says itself wins.
  if (document.readable()) std::ranges::for_each(document.root().entries(), add);
  return keys;
}

}  // namespace holdfast::identity
