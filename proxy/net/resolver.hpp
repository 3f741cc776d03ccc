#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/endpoint.hpp"
#include "proxy/net/address.hpp"
#include "proxy/net/waiter.hpp"

namespace holdfast::net {

/// One URL's addresses, for one loop. A name is looked up again, off the loop's thread, when its
/// answer is a few seconds old. The last answer serves while lookups are slow or failing.
class Resolver {
 public:
  explicit Resolver(const formats::Url& url);

  /// Empty if there are none; `error` then says why.
  Task<std::vector<Address>> addresses(Waiter& waiter, Instant deadline);
  [[nodiscard]] const std::string& error() const;

  /// Whether the name, as far as is known, still leads to `address`.
  bool still_leads_to(const Address& address, Instant now);

  /// Brings the next lookup forward, because the addresses did not answer.
  void doubt();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace holdfast::net
