#include "proxy/store/schema.hpp"

#include <fmt/core.h>

#include <array>
#include <span>

#include "formats/text.hpp"

namespace holdfast::store {
namespace {

// A released migration is never edited. Times are microseconds on the service's own clock.
constexpr auto migrations = std::to_array<std::string_view>({R"(
CREATE TABLE holdfast_schema (version BIGINT NOT NULL);
INSERT INTO holdfast_schema VALUES (0);

CREATE TABLE holdfast_services (
  service TEXT PRIMARY KEY,
  clock BIGINT NOT NULL,
  skew BIGINT NOT NULL,
  next_turn BIGINT NOT NULL);

CREATE TABLE holdfast_requests (
  id TEXT PRIMARY KEY,
  service TEXT NOT NULL,
  operation TEXT NOT NULL,
  caller TEXT NOT NULL,
  fingerprint TEXT NOT NULL,
  has_idempotency_key BIGINT NOT NULL,
  cause TEXT NOT NULL,
  accepted_at BIGINT NOT NULL,
  expires_at BIGINT,
  expiry_reason TEXT NOT NULL,
  summary {blob} NOT NULL,
  state TEXT NOT NULL,
  reason TEXT NOT NULL,
  repeat_key TEXT NOT NULL,
  was_kept BIGINT NOT NULL,
  warn_at BIGINT,
  due_at BIGINT,
  failures BIGINT NOT NULL,
  precedence BIGINT NOT NULL,
  execution_id TEXT NOT NULL,
  owner TEXT NOT NULL,
  epoch BIGINT NOT NULL,
  upstream_status BIGINT,
  finished_at BIGINT);
CREATE UNIQUE INDEX holdfast_repeats ON holdfast_requests (repeat_key) WHERE repeat_key <> '';
CREATE INDEX holdfast_due ON holdfast_requests (service, state, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX holdfast_expiry ON holdfast_requests (service, expires_at)
  WHERE state = 'awaiting_authorization' AND expires_at IS NOT NULL;
CREATE INDEX holdfast_warnings ON holdfast_requests (service, warn_at) WHERE warn_at IS NOT NULL;
CREATE INDEX holdfast_precedence ON holdfast_requests (service, operation, accepted_at)
  WHERE precedence = 1;
CREATE INDEX holdfast_finished ON holdfast_requests (service, finished_at)
  WHERE finished_at IS NOT NULL;

CREATE TABLE holdfast_contents (
  id TEXT PRIMARY KEY,
  request {blob} NOT NULL,
  response {blob});

CREATE TABLE holdfast_tallies (
  service TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  total BIGINT NOT NULL,
  PRIMARY KEY (service, kind, name));

CREATE TABLE holdfast_outbox (
  id TEXT PRIMARY KEY,
  service TEXT NOT NULL,
  kind TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  payload {blob} NOT NULL);
CREATE INDEX holdfast_outbox_due ON holdfast_outbox (service, kind, due_at)
)",
                                                             R"(
CREATE TABLE holdfast_reviews (
  id TEXT PRIMARY KEY,
  service TEXT NOT NULL,
  operation TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  due_at BIGINT NOT NULL,
  failures BIGINT NOT NULL,
  question {blob} NOT NULL);
CREATE INDEX holdfast_reviews_due ON holdfast_reviews (service, due_at);

CREATE TABLE holdfast_findings (
  id TEXT PRIMARY KEY,
  service TEXT NOT NULL,
  operation TEXT NOT NULL,
  created_at BIGINT NOT NULL,
  record {blob} NOT NULL,
  acknowledged_at BIGINT)
)",
                                                             R"(
ALTER TABLE holdfast_requests ADD COLUMN authority TEXT NOT NULL DEFAULT '';
ALTER TABLE holdfast_services ADD COLUMN replay_paused BIGINT NOT NULL DEFAULT 0;
ALTER TABLE holdfast_reviews ADD COLUMN caller TEXT NOT NULL DEFAULT '';
UPDATE holdfast_reviews SET failures = 0;
DROP INDEX holdfast_expiry;
CREATE INDEX holdfast_expiry ON holdfast_requests (service, expires_at)
  WHERE state IN ('awaiting_authorization', 'awaiting_authority') AND expires_at IS NOT NULL;
CREATE INDEX holdfast_listing ON holdfast_requests (service, state, accepted_at, id)
  WHERE accepted_at > 0;
CREATE INDEX holdfast_open_findings ON holdfast_findings (service, created_at, id)
  WHERE acknowledged_at IS NULL;
CREATE INDEX holdfast_acknowledged ON holdfast_findings (service, acknowledged_at, id)
  WHERE acknowledged_at IS NOT NULL;

CREATE TABLE holdfast_incidents (
  service TEXT PRIMARY KEY,
  latest TEXT NOT NULL);

CREATE TABLE holdfast_replicas (
  service TEXT NOT NULL,
  instance TEXT NOT NULL,
  lapses_at BIGINT NOT NULL,
  degraded BIGINT NOT NULL,
  awaits_sync BIGINT NOT NULL,
  PRIMARY KEY (service, instance))
)"});

constexpr auto latest = static_cast<std::int64_t>(migrations.size());

}  // namespace

void refuse_if_newer(std::int64_t version) {
  if (version <= latest) return;
  throw Error(
      Error::Kind::refused,
      fmt::format("its schema is version {}, and this Holdfast knows only up to {}; run the "
                  "newer Holdfast",
                  version, latest));
}

std::int64_t schema_version(Database& database) {
  if (!database.has_table("holdfast_schema")) return 0;
  Rows rows = database.query("SELECT version FROM holdfast_schema", {});
  const std::int64_t version = rows.size() == 1 ? rows.front().number() : 0;
  refuse_if_newer(version);
  if (version < 1) throw Error(Error::Kind::refused, "it is damaged: its schema has no version");
  constexpr std::string_view creation = "CREATE TABLE ";
  for (std::string_view script : std::span(migrations).first(version)) {
    for (std::size_t at = 0; (at = script.find(creation)) != std::string_view::npos;) {
      script.remove_prefix(at + creation.size());
      if (const std::string_view table = text::take_until(script, ' ');
          !database.has_table(table)) {
        throw Error(Error::Kind::refused, fmt::format("it is damaged: {} is missing", table));
      }
    }
  }
  return version;
}

void migrate(Database& database, std::string_view service) {
  if (schema_version(database) == latest) return;
  database.begin();
  database.lock_schema(service);
  for (std::int64_t version = schema_version(database); version < latest; ++version) {
    for (std::string_view script = migrations.at(version); !script.empty();) {
      database.query(text::take_until(script, ';'), {});
    }
  }
  database.execute("UPDATE holdfast_schema SET version = $1", {latest});
  database.commit();
}

}  // namespace holdfast::store
