#pragma once

#include "proxy/http/downstream.hpp"

namespace holdfast::admin {

/// The console as one page, under a policy that lets it load and run nothing else.
http::Response console_page();

}  // namespace holdfast::admin
