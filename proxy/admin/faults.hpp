#pragma once

#include "proxy/admin/call.hpp"

namespace holdfast::admin {

/// Whether the store would take what that treatment needs to keep.
bool has_room_for(const Call& call, rules::Treatment treatment);

/// The status's `problems`: what is failing on this replica, other than the PDP.
void write_faults(const Call& call, json::Writer& out);

}  // namespace holdfast::admin
