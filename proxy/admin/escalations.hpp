#pragma once

#include "proxy/admin/call.hpp"

/// What an authority's members do with an escalated request.
namespace holdfast::admin {

net::Task<Answer> approve_request(Call& call);
net::Task<Answer> deny_request(Call& call);

}  // namespace holdfast::admin
