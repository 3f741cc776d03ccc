#pragma once

#include <memory>

#include "proxy/store/database.hpp"

namespace holdfast::store {

class PostgresUrl;

/// Each host may take `timeout` to answer. Throws Error.
std::unique_ptr<Database> connect_to_postgres(const PostgresUrl& url, Duration timeout);

}  // namespace holdfast::store
