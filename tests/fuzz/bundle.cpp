// No bundle verifies but the one that was signed.
#include "proxy/snapshot/bundle.hpp"

#include "formats/text.hpp"
#include "proxy/support/files.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace holdfast {
namespace {

/// Few changes to an archive survive gzip, so most inputs are its files: a name, a line break and
/// the content, with a NUL after each.
std::string as_archive(std::string_view input) {
  if (input.starts_with('\x1f')) return std::string(input);
  snapshot::Files files;
  while (!input.empty()) {
    std::string_view content = text::take_until(input, '\0');
    const std::string name(text::take_until(content, '\n'));
    files[name] = content;
  }
  return snapshot::pack(files);
}

}  // namespace

void fuzz(std::string_view input) {
  static const identity::KeySet keys = identity::read_key_file({seed_file("bundle.pub"), {}});
  static const auto signed_one = snapshot::Bundle::verify(
      support::read_file({seed_file("bundle/archive"), {}}), keys, "RS256");
  try {
    const auto bundle = snapshot::Bundle::verify(as_archive(input), keys, "RS256");
    require(bundle.revision == signed_one.revision && bundle.content == signed_one.content);
  } catch (const snapshot::Refused&) {  // NOLINT(bugprone-empty-catch): as it should be.
  }
}

}  // namespace holdfast
