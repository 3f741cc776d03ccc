#pragma once

#include <cstdint>

#include "proxy/http/channel.hpp"
#include "proxy/support/fair_quota.hpp"

namespace holdfast::http {

/// Moves one body from one channel to another. It reads only once the last read has been written,
/// so a slow receiver slows the sender instead of filling memory. If `memory` has no room for large
/// reads, it makes small ones.
class Pump {
 public:
  enum class State : std::uint8_t {
    awaiting_sender,
    awaiting_receiver,
    sender_failed,
    receiver_failed,
    finished,
  };

  /// Has nothing to move.
  Pump() : state_(State::finished) {}
  /// With no sender, the receiver has queued the whole body and its end already.
  Pump(Channel* sender, Channel& receiver, support::FairQuota::Account memory)
      : sender_(sender), receiver_(&receiver), memory_(memory), queued_end_(sender == nullptr) {}

  /// Does all that can be done without waiting.
  State run();

 private:
  Progress queue_what_has_arrived();

  Channel* sender_ = nullptr;
  Channel* receiver_ = nullptr;
  support::FairQuota::Share memory_{{}};
  bool queued_end_ = false;
  State state_ = State::awaiting_sender;
};

}  // namespace holdfast::http
