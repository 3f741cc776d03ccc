#pragma once

#include <memory>

#include "proxy/store/database.hpp"

namespace holdfast::store {

class PostgresUrl;

/// Each host may take `timeout` to answer. Throws Error.
std::unique_ptr<Database> connect_to_postgres(const PostgresUrl& url, Duration timeout);

/// Throws Error unless this user could serve a store from there. It changes nothing.
void check_postgres(Database& database);

}  // namespace holdfast::store
