#pragma once

#include <cstdint>

#include "proxy/http/body_reader.hpp"
#include "proxy/http/connection.hpp"

namespace holdfast::http {

/// Moves one body from one connection to another. It reads only once the last read has been
/// written, so a slow receiver slows the sender instead of filling memory.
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

  /// With `chunked`, the content is framed anew; the sender's own chunks never pass.
  Pump(Connection& sender, BodyReader& body, Connection& receiver, bool chunked)
      : sender_(&sender), body_(&body), receiver_(&receiver), chunked_(chunked) {}

  /// Does all that can be done without waiting.
  State run();

 private:
  void queue_what_has_arrived();
  bool splice_some();

  Connection* sender_ = nullptr;
  BodyReader* body_ = nullptr;
  Connection* receiver_ = nullptr;
  bool chunked_ = false;
  bool queued_end_ = false;
  State state_ = State::awaiting_sender;
};

inline constexpr std::string_view last_chunk = "0\r\n\r\n";

void append_content(std::string& out, std::string_view piece, bool chunked);

}  // namespace holdfast::http
