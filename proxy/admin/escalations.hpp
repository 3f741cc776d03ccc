#pragma once

#include "proxy/admin/call.hpp"

/// What an authority's members do with an escalated request.
namespace holdfast::admin {

io::Task<Answer> approve_request(Call& call);
io::Task<Answer> deny_request(Call& call);

}  // namespace holdfast::admin
