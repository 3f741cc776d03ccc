#pragma once

#include <libpq-fe.h>

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "formats/problems.hpp"
#include "formats/units.hpp"
#include "proxy/support/c_library.hpp"

namespace holdfast::store {

using PostgresConnection = support::Owned<PGconn, PQfinish>;

/// A libpq URL, with Holdfast's defaults for what it leaves out.
class PostgresUrl {
 public:
  /// Throws BadFile.
  explicit PostgresUrl(const formats::FileRef& file);
  PostgresUrl(PostgresUrl&& other) noexcept : options_(std::move(other.options_)) {}
  PostgresUrl(const PostgresUrl&) = delete;
  PostgresUrl& operator=(const PostgresUrl&) = delete;
  PostgresUrl& operator=(PostgresUrl&&) = delete;
  ~PostgresUrl() = default;

  /// Of several hosts, tries first the one that last worked. Look at the result's status. Safe from
  /// any thread.
  [[nodiscard]] PostgresConnection connect(Duration timeout) const;

 private:
  using Options = std::map<std::string, std::string>;

  void remember_host(const PGconn* connection) const;

  Options options_;
  mutable std::atomic<std::size_t> first_host_ = 0;
};

}  // namespace holdfast::store
