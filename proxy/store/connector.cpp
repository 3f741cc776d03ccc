#include "proxy/store/connector.hpp"

#include "proxy/store/outbox.hpp"
#include "proxy/store/postgres_url.hpp"
#include "proxy/store/schema.hpp"
#include "proxy/store/upkeep.hpp"
#include "proxy/support/clock.hpp"

namespace holdfast::store {

Connector::Connector(Settings chosen, support::Reloader& reloader, formats::Problems& problems)
    : settings(std::move(chosen)) {
  std::vector<formats::FileRef> key_files;
  if (settings.encryption_key_file) key_files.push_back(*settings.encryption_key_file);
  keyring_ =
      reloader.watch<Keyring>(key_files, problems, [key_files](formats::Problems& /*found*/) {
        return key_files.empty() ? Keyring() : Keyring(key_files.front());
      });
  if (settings.postgres_url_file) {
    postgres_url_ = reloader.watch<PostgresUrl>(
        {*settings.postgres_url_file}, problems,
        [file = *settings.postgres_url_file](formats::Problems& /*found*/) {
          return PostgresUrl(file);
        });
  }
}

bool Connector::may_hold_requests() const {
  std::error_code ignored;
  return postgres_url_ || std::filesystem::exists(settings.sqlite.path, ignored);
}

bool Connector::try_to_lock() {
  if (postgres_url_ || !may_hold_requests()) return true;
  const std::scoped_lock lock(sqlite_mutex_);
  try {
    if (!sqlite_) sqlite_.emplace(settings.sqlite.path, support::now() + settings.timeout);
  } catch (const InUse&) {
    return false;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `connect` meets it again, and says so.
  }
  return true;
}

void Connector::check() const {
  const Instant deadline = support::now() + std::chrono::minutes(1);
  if (!postgres_url_) return check_sqlite(settings.sqlite.path, deadline);
  const std::unique_ptr<Database> database =
      connect_to_postgres(*postgres_url_->get(), settings.timeout);
  database->set_deadline(deadline);
  check_postgres(*database);
}

std::unique_ptr<Database> Connector::connect(Instant deadline) {
  if (postgres_url_) {
    std::unique_ptr<Database> database =
        connect_to_postgres(*postgres_url_->get(), settings.timeout);
    migrate(*database, settings.service);
    return database;
  }
  const std::scoped_lock lock(sqlite_mutex_);
  if (!sqlite_) sqlite_.emplace(settings.sqlite.path, deadline);
  std::unique_ptr<Database> database = sqlite_->connect(deadline);
  if (!sqlite_is_recovered_) {
    migrate(*database, settings.service);
    const std::shared_ptr<const Keyring> keys = keyring();
    Transaction transaction(Transaction::Mode::write, *database, settings, *keys);
    recover_alone(transaction);
    if (!transaction.records().empty()) {
      outbox::add(transaction, outbox::evidence, transaction.records(), Duration(0));
    }
    transaction.finish();
    database->commit();
    sqlite_is_recovered_ = true;
  }
  return database;
}

}  // namespace holdfast::store
