#pragma once

#include <string>

#include "proxy/admin/admin.hpp"

namespace holdfast::admin {

/// Every metric's present value, in Prometheus's text format.
std::string scrape(const Observed& observed);

}  // namespace holdfast::admin
