#include "proxy/tools/diagnosis/redaction.hpp"

#include <boost/algorithm/string/replace.hpp>
#include "formats/json_writer.hpp"
#include "formats/percent.hpp"
#include "rules/credentials.hpp"

namespace holdfast::diagnosis {
namespace {

constexpr std::string_view mask = "REDACTED";
/// A copy of a shorter one could be any word of the text.
constexpr std::size_t shortest_copy = 8;

}  // namespace

void Redaction::mask_named(json::Value& value, bool is_secret) {
  is_secret = is_secret || rules::is_credential(value.key);
  for (json::Value& child : value.children)
    mask_named(child, is_secret && value.is(json::Kind::array));
  if (!is_secret || !value.is(json::Kind::string)) return;
  // The scheme helps, and tells nothing.
  const std::size_t start = value.key == "authorization" ? value.text.find(' ') + 1 : 0;
  const std::string secret = value.text.substr(start);
  value.text.replace(start, secret.size(), mask);
  if (secret.size() < shortest_copy) return;
  const std::string quoted = json::Writer().string(secret).str();
  secrets_.insert({quoted.substr(1, quoted.size() - 2), percent::encoded(secret)});
}

std::string Redaction::of(std::string_view text) {
  json::Value document = json::parse_or_absent(text);
  mask_named(document, false);
  std::string out = document.is_set() ? json::Writer().value(document).str() : std::string(text);
  for (const std::string& secret : secrets_) boost::replace_all(out, secret, mask);
  return out;
}

}  // namespace holdfast::diagnosis
