#pragma once

#include "proxy/admin/call.hpp"

/// `/v1/findings`.
namespace holdfast::admin {

io::Task<Answer> list_findings(Call& call);
io::Task<Answer> acknowledge_finding(Call& call);

}  // namespace holdfast::admin
