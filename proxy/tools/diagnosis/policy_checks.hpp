#pragma once

#include "proxy/tools/diagnosis/online.hpp"

namespace holdfast::diagnosis {

/// Puts one made-up question, about `GET /`, to the PDP and to the snapshot.
net::Task<> check_policy(decision::Shared& shared, identity::SubjectPtr subject, Checks& checks);

}  // namespace holdfast::diagnosis
