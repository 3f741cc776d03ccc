#include "proxy/store/postgres.hpp"

#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <map>

#include "formats/overloaded.hpp"
#include "formats/text.hpp"
#include "proxy/net/loop.hpp"
#include "proxy/support/c_library.hpp"
#include "proxy/support/files.hpp"

namespace holdfast::store {
namespace {

using Kind = Error::Kind;
using Result = support::Owned<PGresult, PQclear>;

constexpr Oid bytea = 17;

/// By SQLSTATE (PostgreSQL's manual, appendix A).
Kind kind_of(std::string_view code) {
  if (code == "40001" || code == "40P01") return Kind::conflict;
  if (code == "57014" || code == "55P03") return Kind::timeout;
  if (code == "53100") return Kind::full;
  if (code.empty() || code.starts_with("08") || code.starts_with("57P")) return Kind::disconnected;
  return Kind::unavailable;
}

/// Only the first line: the details can quote a row.
std::string summary_of(std::string_view message) {
  return "PostgreSQL: " + std::string(text::take_until(message, '\n'));
}

Rows rows_of(const PGresult* result) {
  Rows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      const char* cell = PQgetvalue(result, row, column);
      if (PQftype(result, column) != bytea) {
        rows[row].add(cell);
        continue;
      }
      std::size_t size = 0;
      const support::Owned<unsigned char, PQfreemem> bytes(
          PQunescapeBytea(support::raw(cell), &size));
      if (!bytes) throw std::bad_alloc();
      rows[row].add(std::string(bytes.get(), bytes.get() + size));
    }
  }
  return rows;
}

/// Runs in libpq's pipeline mode, and waits with its own deadline, because a server that has
/// stopped cannot enforce one.
class Postgres final : public Database {
 public:
  Postgres(const std::string& url, Duration timeout, Instant deadline) : deadline_(deadline) {
    const std::string seconds =
        std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout).count());
    // What the URL says overrides the keys before it.
    const std::array<const char*, 5> keys{"connect_timeout", "application_name", "dbname",
                                          "client_encoding"};
    const std::array<const char*, 5> values{seconds.c_str(), "holdfast", url.c_str(), "UTF8"};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) fail(Kind::unavailable);
    PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);
    check(PQsetnonblocking(connection_.get(), 1) == 0 &&
          PQenterPipelineMode(connection_.get()) == 1);
    configure(timeout);
  }

  void set_deadline(Instant deadline) override { deadline_ = deadline; }

  Rows query(std::string_view sql, Parameters parameters) override {
    execute(sql, parameters);
    return rows_of(last_result().get());
  }

  void execute(std::string_view sql, Parameters parameters) override {
    std::vector<std::string> texts(parameters.size());
    std::vector<const char*> values;
    std::vector<int> sizes(parameters.size());
    std::vector<int> is_binary(parameters.size());
    for (const Parameter& parameter : parameters) {
      const std::size_t i = values.size();
      const Overloaded by_type{[&](std::optional<std::int64_t> number) {
                                 return number ? texts[i].assign(std::to_string(*number)).c_str()
                                               : nullptr;
                               },
                               [&](std::string_view text) { return texts[i].assign(text).c_str(); },
                               [&](Blob blob) {
                                 is_binary[i] = 1;
                                 sizes[i] = static_cast<int>(blob.bytes.size());
                                 return blob.bytes.empty() ? "" : blob.bytes.data();
                               }};
      values.push_back(std::visit(by_type, parameter));
    }
    check(PQsendQueryPrepared(connection_.get(), prepared(sql).c_str(),
                              static_cast<int>(values.size()), values.data(), sizes.data(),
                              is_binary.data(), 0) == 1);
  }

  void settle() override { last_result(); }
  void begin() override { execute("BEGIN", {}); }

  void commit() override {
    try {
      query("COMMIT", {});
    } catch (const Error& error) {
      // Even a commit that ends in a panic can survive the server's recovery.
      if (error.kind() == Kind::conflict) throw;
      throw Error(Kind::uncertain, error.what());
    }
  }

  // The number is "Holdfast" in ASCII.
  void lock_schema() override { query("SELECT pg_advisory_xact_lock(5219509671615886196)", {}); }

  bool has_table(std::string_view name) override {
    return !query("SELECT 1 FROM pg_tables WHERE tablename = $1 AND schemaname = current_schema()",
                  {name})
                .empty();
  }

 private:
  void configure(Duration timeout) {
    const auto set = [&](std::string_view name, std::string_view value) {
      execute("SELECT set_config($1, $2, false)", {name, value});
    };
    set("statement_timeout", std::to_string(timeout.count()));
    // A replica that stalls inside a transaction must not hold the others up for their whole wait.
    set("idle_in_transaction_session_timeout", std::to_string((timeout.count() + 1) / 2));
    // Every statement has its index. Plans made while a table was empty must use it too.
    for (const char* name : {"enable_seqscan", "enable_bitmapscan", "enable_sort", "jit"})
      set(name, "off");
    query(
        "SELECT set_config('synchronous_commit', 'on', false) WHERE "
        "current_setting('synchronous_commit') = 'off'",
        {});
  }

  const std::string& prepared(std::string_view sql) {
    auto found = statements_.find(sql);
    if (found == statements_.end()) {
      found = statements_.emplace(sql, std::to_string(statements_.size())).first;
      const std::string text =
          in_dialect(sql, "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint", "BYTEA");
      check(PQsendPrepare(connection_.get(), found->second.c_str(), text.c_str(), 0, nullptr) == 1);
    }
    return found->second;
  }

  /// Sends all that is queued, and throws its first error.
  Result last_result() {
    check(PQpipelineSync(connection_.get()) == 1);
    Result last;
    for (;;) {
      while (PQisBusy(connection_.get()) == 1) exchange_bytes();
      Result result(PQgetResult(connection_.get()));
      // A null result ends each statement's results, and also follows a lost connection.
      if (!result) {
        check(PQstatus(connection_.get()) == CONNECTION_OK);
        continue;
      }
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_PIPELINE_SYNC) return last;
      if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
        const char* code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
        throw Error(kind_of(code == nullptr ? "" : code),
                    summary_of(PQresultErrorMessage(result.get())));
      }
      last = std::move(result);
    }
  }

  void exchange_bytes() {
    const int unsent = PQflush(connection_.get());
    check(unsent >= 0);
    // Flushing also reads.
    if (PQisBusy(connection_.get()) == 0) return;
    const Duration left = std::chrono::ceil<Duration>(deadline_ - support::now());
    pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN, .revents = 0};
    if (unsent == 1) socket.events |= POLLOUT;
    if (::poll(&socket, 1, static_cast<int>(std::max(left, Duration(0)).count())) == 0) {
      throw Error(Kind::timeout, "PostgreSQL did not answer within store.timeout");
    }
    check(PQconsumeInput(connection_.get()) == 1);
  }

  void check(bool succeeded) const {
    if (!succeeded) fail(Kind::disconnected);
  }

  [[noreturn]] void fail(Kind kind) const {
    throw Error(kind, summary_of(PQerrorMessage(connection_.get())));
  }

  Instant deadline_;
  support::Owned<PGconn, PQfinish> connection_;
  std::map<std::string, std::string, std::less<>> statements_;
};

}  // namespace

std::string read_postgres_url(const formats::FileRef& file) {
  std::string url = support::read_secret(file);
  const support::Owned<PQconninfoOption, PQconninfoFree> options(
      PQconninfoParse(url.c_str(), nullptr));
  if (!options)
    throw support::BadFile(file, "must hold a URL like postgresql://user:password@host/database");
  return url;
}

std::unique_ptr<Database> connect_to_postgres(const std::string& url, Duration timeout,
                                              Instant deadline) {
  return std::make_unique<Postgres>(url, timeout, deadline);
}

}  // namespace holdfast::store
