#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "proxy/http/origin.hpp"
#include "proxy/identity/key_set.hpp"
#include "proxy/snapshot/settings.hpp"
#include "rules/local_gate.hpp"

namespace holdfast::snapshot {

/// A verified snapshot, and the evaluator that serves it. Holding one keeps that evaluator alive.
struct Active {
  [[nodiscard]] rules::SnapshotFacts facts(Instant now) const;

  std::int64_t revision = 0;
  std::string digest;
  std::optional<Instant> confirmed;
  http::Origin evaluator;
  std::shared_ptr<const void> process;
};

/// What `SnapshotSync` and the workers share. Making it reads files and starts nothing.
class Snapshots {
 public:
  Snapshots(Settings chosen, support::Reloader& reloader, formats::Problems& problems);

  /// Notes the revision that the PDP has just answered with, if that is a number.
  void witness(std::string_view revision);

  /// The highest such revision since the last call, if there was any.
  std::optional<std::int64_t> take_witnessed();

  /// The same without forgetting it, or -1.
  [[nodiscard]] std::int64_t last_witnessed() const { return witnessed_; }

  const Settings settings;
  const http::Origin server;
  const support::Reloading<identity::KeySet> keys;
  /// Holds null while there is none.
  support::Latest<Active> active;

 private:
  std::atomic<std::int64_t> witnessed_ = -1;
};

}  // namespace holdfast::snapshot
