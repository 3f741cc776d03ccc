#pragma once

#include "proxy/gateway/inquiry.hpp"
#include "proxy/gateway/shared.hpp"

namespace holdfast::gateway {

/// The one decision path. Live requests and rechecks both take it, and it sees no socket of theirs.
class Decider {
 public:
  Decider(Shared& shared, std::size_t worker) : shared_(shared), pdp_(shared.pdp, worker) {}

  /// The rules in force now.
  std::shared_ptr<Edition> edition();

  io::Task<Ruling> decide(const Inquiry& inquiry, io::Waiter& waiter);

 private:
  Shared& shared_;
  pdp::Client pdp_;
  std::shared_ptr<Edition> edition_;
  std::uint64_t edition_version_ = 0;
};

}  // namespace holdfast::gateway
