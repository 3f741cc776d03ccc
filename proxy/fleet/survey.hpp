#pragma once

#include <vector>

#include "proxy/fleet/member.hpp"

/// The two pages that ask every service at once, so that one that hangs delays no other.
namespace holdfast::fleet {

net::Task<http::Response> survey_services(std::vector<Member>& members, Duration timeout,
                                          const rules::Subject& person, http::Downstream& caller);
net::Task<http::Response> survey_inbox(std::vector<Member>& members, Duration timeout,
                                       const rules::Subject& person, http::Downstream& caller);

}  // namespace holdfast::fleet
