#pragma once

#include <functional>
#include <list>
#include <unordered_map>

#include "rules/outage.hpp"

namespace holdfast::rules {

/// Shares the questions that may be in flight. Callers take turns, and each caller's questions go
/// in order. Some room is kept for a caller, and for an operation, that has nothing in flight, so
/// that questions which hang cannot make all others wait.
class FairQueue {
  struct Caller;

 public:
  struct Question;
  /// One operation's part in the queue.
  struct Lane {
    std::size_t in_flight = 0;
    std::list<Question*> waiting;
  };

  /// It must stay where it is from `add` until `remove`.
  struct Question {
    Question(CallerId from, Lane& about) : caller(from), lane(&about) {}

    CallerId caller;
    Lane* lane;
    bool is_in_flight = false;
    /// Called if it is let through after waiting.
    std::function<void()> on_turn;

   private:
    friend class FairQueue;
    Caller* owner_ = nullptr;
    std::list<Question*>::iterator of_caller_;
    std::list<Question*>::iterator of_lane_;
  };

  /// How far beyond the limit the operations with nothing in flight may go.
  static constexpr std::size_t spare = 4;

  FairQueue(std::size_t limit, std::size_t ceiling) : limit_(limit), ceiling_(ceiling) {}

  /// Lets it through, or makes it wait.
  void add(Question& question);
  /// For one that has ended, or will wait no longer.
  void remove(Question& question);
  void set_limit(std::size_t limit);

  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }
  [[nodiscard]] std::size_t waiting() const { return waiting_; }

 private:
  struct Caller {
    std::size_t in_flight = 0;
    std::list<Question*> waiting;
    /// Valid while it has a question waiting.
    std::list<Caller*>::iterator turn;
  };

  [[nodiscard]] bool has_room_for(const Question& question) const;
  void start(Question& question);
  void stop_waiting(Question& question);
  void let_through(Question& question);
  void fill();

  std::size_t limit_;
  std::size_t ceiling_;
  std::size_t in_flight_ = 0;
  std::size_t waiting_ = 0;
  std::unordered_map<CallerId, Caller> callers_;
  std::list<Caller*> turns_;
};

}  // namespace holdfast::rules
