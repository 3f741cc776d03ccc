#pragma once

#include "proxy/admin/call.hpp"

/// `/v1/findings`.
namespace holdfast::admin {

net::Task<Answer> list_findings(Call& call);
net::Task<Answer> show_finding(Call& call);
net::Task<Answer> acknowledge_finding(Call& call);

}  // namespace holdfast::admin
