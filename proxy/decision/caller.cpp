#include "proxy/decision/caller.hpp"

#include "proxy/net/address.hpp"

namespace holdfast::decision {

rules::CallerId caller_id(const rules::Subject& subject) {
  const std::hash<std::string_view> digest;
  return (31 * digest(subject.issuer)) + digest(subject.id);
}

rules::CallerId caller_id(const rules::Request& request) {
  return request.subject ? caller_id(*request.subject) : address_id(request);
}

rules::CallerId address_id(const rules::Request& request) {
  const std::string& address = request.client_ip;
  const bool is_v6 = address.find(':') != std::string::npos;
  return is_v6 ? net::host_id(net::parse_ip(address)) : std::hash<std::string_view>()(address);
}

}  // namespace holdfast::decision
