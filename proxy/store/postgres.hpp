#pragma once

#include <memory>
#include <string>

#include "formats/problems.hpp"
#include "proxy/store/database.hpp"

namespace holdfast::store {

/// Reads a connection URL. Throws BadFile, without quoting the URL, which may hold a password.
std::string read_postgres_url(const formats::FileRef& file);

/// The server is told to give up on any statement after `timeout`. Throws Error.
std::unique_ptr<Database> connect_to_postgres(const std::string& url, Duration timeout,
                                              Instant deadline);

}  // namespace holdfast::store
