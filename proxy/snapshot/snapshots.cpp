#include "proxy/snapshot/snapshots.hpp"

#include "formats/text.hpp"
#include "proxy/support/files.hpp"

namespace holdfast::snapshot {
namespace {

identity::KeySet read_keys(const Settings& settings) {
  identity::KeySet keys = identity::read_key_file(settings.public_key_file);
  if (std::ranges::none_of(
          keys, [&](const identity::Key& key) { return key.suits(settings.algorithm); })) {
    throw support::BadFile(settings.public_key_file,
                           "holds no key for " + settings.algorithm + "; check snapshot.algorithm");
  }
  return keys;
}

}  // namespace

rules::SnapshotFacts Active::facts(Instant now) const {
  rules::SnapshotFacts facts{revision, digest, std::nullopt};
  if (confirmed) facts.age = std::chrono::ceil<Duration>(now - *confirmed);
  return facts;
}

Snapshots::Snapshots(Settings chosen, support::Reloader& reloader, formats::Problems& problems)
    : settings(std::move(chosen)),
      server(http::load_origin(settings.endpoint, reloader, problems)),
      keys(reloader.watch<identity::KeySet>(
          {settings.public_key_file}, problems,
          [this](formats::Problems& /*found*/) { return read_keys(settings); })) {}

void Snapshots::witness(std::string_view revision) {
  const std::int64_t number = text::to_number<std::int64_t>(revision).value_or(-1);
  std::int64_t highest = witnessed_.load(std::memory_order_relaxed);
  while (number > highest && !witnessed_.compare_exchange_weak(highest, number)) {
  }
}

std::optional<std::int64_t> Snapshots::take_witnessed() {
  const std::int64_t highest = witnessed_.exchange(-1);
  return highest >= 0 ? std::optional(highest) : std::nullopt;
}

}  // namespace holdfast::snapshot
