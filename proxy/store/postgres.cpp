#include "proxy/store/postgres.hpp"

#include <deque>

#include "formats/text.hpp"
#include "proxy/store/postgres_pipeline.hpp"
#include "proxy/store/schema.hpp"
#include "proxy/support/base64.hpp"
#include "proxy/support/clock.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::store {
namespace {

/// Starts text that the database's encoding cannot hold. The rest is that text in base64.
constexpr std::string_view escape_mark = "\x01utf8:";

// A replica that stalls between statements is ended by the server, in half the time that others
// wait. Every statement has its index, and plans made while a table was empty must use it too.
// Any weaker synchronous_commit could lose a 202 in a failover.
constexpr std::string_view apply_settings = R"(SELECT set_config(name, value, $2) FROM (VALUES
    ('statement_timeout', ($1::bigint)::text),
    ('idle_in_transaction_session_timeout', (($1::bigint + 1) / 2)::text),
    ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_sort', 'off'), ('jit', 'off'),
    ('synchronous_commit',
     CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END)
  ) AS settings (name, value))";

// No timeout of the server's runs while it waits for the rest of a message. A session that waits
// for a standby is not waiting for its client, and is left alone.
constexpr std::string_view evict_stalled = R"(SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname = current_database() AND usename = session_user AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - $1::bigint * interval '0.5 ms'
    AND pid <> pg_backend_pid() AND )";

// "Holdfast" in ASCII.
constexpr std::int64_t migration_lock = 5219509671615886196;

class Postgres final : public Database {
 public:
  Postgres(const PostgresUrl& url, Duration timeout)
      : pipeline_(url, timeout),
        timeout_(timeout),
        takes_any_text_(pipeline_.server_encoding() == "UTF8" ||
                        pipeline_.server_encoding() == "SQL_ASCII") {
    if (!pipeline_.is_pooled()) query(apply_settings, {timeout_.count(), "false"});
  }

  void set_deadline(Instant deadline) override { pipeline_.deadline = deadline; }

  Rows query(std::string_view sql, Parameters parameters) override {
    execute(sql, parameters);
    Rows rows = finish();
    if (takes_any_text_) return rows;
    for (Row& row : rows) std::ranges::for_each(row.cells(), unescape);
    return rows;
  }

  void execute(std::string_view sql, Parameters parameters) override {
    std::vector<Parameter> sent(parameters);
    std::deque<std::string> escaped;
    for (Parameter& parameter : sent) {
      const auto* text = std::get_if<std::string_view>(&parameter);
      if (text != nullptr && !can_hold(*text))
        parameter = escaped.emplace_back(std::string(escape_mark) + support::to_base64(*text));
    }
    queue(sql, sent);
  }

  void settle() override { finish(); }

  // The service's row already makes writers take turns. A stricter level would only fail them.
  void begin() override {
    pipeline_.queue("BEGIN ISOLATION LEVEL READ COMMITTED", {});
    is_in_transaction_ = true;
  }

  void commit() override {
    pipeline_.warning.clear();
    try {
      end_with("COMMIT");
    } catch (const Error& error) {
      // Even a commit that ends in a panic can survive the server's recovery.
      if (error.kind() == Error::Kind::conflict) throw;
      throw Error(Error::Kind::uncertain, error.what());
    }
    // A wait for the standby that is cancelled ends in success, with only a warning.
    if (!pipeline_.warning.empty()) throw Error(Error::Kind::uncertain, pipeline_.warning);
    last_commit_ = support::now();
  }

  void roll_back() override { end_with("ROLLBACK"); }

  bool recover() override {
    try {
      roll_back();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void evict_stalled_writer(std::string_view service) override {
    if (last_commit_ && support::now() < *last_commit_ + timeout_ / 2) return;
    // Until the first write has committed, there is no row that shows who holds it.
    execute(std::string(evict_stalled) + R"(pid IN (SELECT pid FROM pg_locks
          WHERE relation = 'holdfast_services'::regclass AND mode = 'RowExclusiveLock')
        AND backend_xid = coalesce((SELECT xmax FROM holdfast_services WHERE service = $2), backend_xid))",
            {timeout_.count(), service});
  }

  void lock_schema(std::string_view service) override {
    execute(std::string(evict_stalled) + R"(pid IN (SELECT pid FROM pg_locks
          WHERE locktype = 'advisory' AND (classid::bigint << 32) + objid::bigint = $2))",
            {timeout_.count(), migration_lock});
    query("SELECT pg_advisory_xact_lock($1)", {migration_lock});
    if (!has_table("holdfast_schema")) check_other_stores(service);
  }

  // Anywhere on the search path, which is where every other statement would find it.
  bool has_table(std::string_view name) override {
    return !query(
                "SELECT 1 FROM pg_tables WHERE tablename = $1 AND schemaname = ANY "
                "(current_schemas(false))",
                {name})
                .empty();
  }

 private:
  void queue(std::string_view sql, const std::vector<Parameter>& parameters) {
    if (pipeline_.is_pooled() && !std::exchange(has_settings_, true))
      pipeline_.queue(apply_settings, {timeout_.count(), "true"});
    pipeline_.queue(sql, parameters);
  }

  // Outside BEGIN, the statements of one round trip are one transaction.
  Rows finish() {
    has_settings_ = has_settings_ && is_in_transaction_;
    return pipeline_.finish();
  }

  void end_with(std::string_view statement) {
    pipeline_.queue(statement, {});
    is_in_transaction_ = false;
    finish();
  }

  /// Text that fits must be stored as it is, to equal what an earlier release stored. Only the
  /// server knows what fits.
  bool can_hold(std::string_view text) {
    constexpr std::size_t most_remembered = 256;
    if (takes_any_text_) return true;
    if (text.starts_with(escape_mark)) return false;
    if (std::ranges::all_of(text, text::is_ascii)) return true;
    if (const auto known = fits_.find(text); known != fits_.end()) return known->second;
    if (fits_.size() == most_remembered) fits_.clear();
    if (is_in_transaction_) query("SAVEPOINT trial", {});
    bool fits = true;
    try {
      queue("SELECT $1::text", {text});
      finish();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::rejected) throw;
      fits = false;
    }
    if (is_in_transaction_) query("ROLLBACK TO trial", {});
    return fits_[std::string(text)] = fits;
  }

  static void unescape(std::string& cell) {
    if (cell.starts_with(escape_mark))
      cell = support::from_base64(std::string_view(cell).substr(escape_mark.size())).value_or(cell);
  }

  // It may be another deployment's, so it cannot be adopted. But to start afresh beside this
  // service's own requests would lose those that wait, and run retries again.
  void check_other_stores(std::string_view service) {
    for (Row& row : query(R"(SELECT quote_ident(nspname),
          (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))::int
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relname = 'holdfast_requests')",
                          {})) {
      const std::string schema = row.text();
      const std::string shown = text::printable(schema);
      const std::string any =
          "SELECT 1 FROM " + schema + ".holdfast_requests WHERE service = $1 LIMIT 1";
      if (row.number() != 0 && !query(any, {service}).empty()) {
        throw Error(Error::Kind::refused,
                    fmt::format("the schema {} holds requests of this service, and is not on the "
                                "search path; put it there, or give this deployment another "
                                "'service' name",
                                shown));
      }
      log::warning(
          "creating a new store, although the schema {} has one; if that is this "
          "service's, put it on the search path",
          shown);
    }
  }

  Pipeline pipeline_;
  Duration timeout_;
  bool takes_any_text_;
  std::map<std::string, bool, std::less<>> fits_;
  std::optional<Instant> last_commit_;
  bool is_in_transaction_ = false;
  bool has_settings_ = false;
};

}  // namespace

std::unique_ptr<Database> connect_to_postgres(const PostgresUrl& url, Duration timeout) {
  return std::make_unique<Postgres>(url, timeout);
}

void check_postgres(Database& database) {
  const auto require = [&](std::string_view condition, const char* complaint) {
    if (database.query(fmt::format("SELECT 1 WHERE {}", condition), {}).empty())
      throw Error(Error::Kind::refused, complaint);
  };
  require("current_setting('transaction_read_only') = 'off'", "the server is read-only");
  if (schema_version(database) == 0) {
    require("has_schema_privilege(current_schema(), 'CREATE')",
            "this user may not create tables in any schema on its search path");
  } else {
    require("has_table_privilege('holdfast_requests', 'INSERT')",
            "this user may not write to the store's tables");
  }
}

}  // namespace holdfast::store
