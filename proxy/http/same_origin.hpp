#pragma once

#include "proxy/http/downstream.hpp"

namespace holdfast::http {

/// Whether a browser sent the request for a page on another origin. It adds cookies, a remembered
/// password or a certificate to any page's requests. Other clients send none of these signs.
bool is_from_another_origin(const Downstream& caller, bool peer_is_trusted);

}  // namespace holdfast::http
