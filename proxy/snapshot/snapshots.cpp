#include "proxy/snapshot/snapshots.hpp"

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
  rules::SnapshotFacts facts{revision, digest, std::nullopt, label};
  if (confirmed) facts.age = std::chrono::ceil<Duration>(now - *confirmed);
  return facts;
}

Snapshots::Snapshots(Settings chosen, const http::Origin& pdp, support::Reloader& reloader,
                     formats::Problems& problems)
    : settings(std::move(chosen)),
      server(http::load_origin(settings.endpoint, reloader, problems)),
      manifests(pdp),
      keys(reloader.watch<identity::KeySet>(
          {settings.public_key_file}, problems,
          [this](formats::Problems& /*found*/) { return read_keys(settings); })) {
  if (settings.pdp_manifests) manifests.url = *settings.pdp_manifests;
}

}  // namespace holdfast::snapshot
