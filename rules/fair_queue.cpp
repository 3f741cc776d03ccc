#include "rules/fair_queue.hpp"

namespace holdfast::rules {

void FairQueue::add(Question& question) {
  Caller& caller = callers_[question.caller];
  question.owner_ = &caller;
  if (has_room_for(question)) return start(question);
  if (caller.waiting.empty()) caller.turn = turns_.insert(turns_.end(), &caller);
  question.of_caller_ = caller.waiting.insert(caller.waiting.end(), &question);
  question.of_lane_ = question.lane->waiting.insert(question.lane->waiting.end(), &question);
  ++waiting_;
}

void FairQueue::remove(Question& question) {
  Caller& caller = *question.owner_;
  Lane& lane = *question.lane;
  if (question.is_in_flight) {
    --in_flight_;
    --caller.in_flight;
    --lane.in_flight;
  } else {
    stop_waiting(question);
  }
  if (caller.in_flight == 0 && caller.waiting.empty()) callers_.erase(question.caller);
  fill();
  if (lane.in_flight == 0 && !lane.waiting.empty() && has_room_for(*lane.waiting.front()))
    let_through(*lane.waiting.front());
}

void FairQueue::set_limit(std::size_t limit) {
  limit_ = limit;
  fill();
}

bool FairQueue::has_room_for(const Question& question) const {
  if (in_flight_ >= ceiling_) return false;
  if (question.lane->in_flight == 0) return in_flight_ < limit_ + spare;
  return in_flight_ < (question.owner_->in_flight == 0 ? limit_ : limit_ - (limit_ / 4));
}

void FairQueue::start(Question& question) {
  question.is_in_flight = true;
  ++in_flight_;
  ++question.owner_->in_flight;
  ++question.lane->in_flight;
}

void FairQueue::stop_waiting(Question& question) {
  Caller& caller = *question.owner_;
  caller.waiting.erase(question.of_caller_);
  question.lane->waiting.erase(question.of_lane_);
  if (caller.waiting.empty()) turns_.erase(caller.turn);
  --waiting_;
}

void FairQueue::let_through(Question& question) {
  Caller& caller = *question.owner_;
  turns_.splice(turns_.end(), turns_, caller.turn);
  stop_waiting(question);
  start(question);
  question.on_turn();
}

void FairQueue::fill() {
  // The next caller may have no room where a later one has. Looking far would cost too much.
  constexpr int farthest = 8;
  auto turn = turns_.begin();
  for (int passed = 0; turn != turns_.end() && passed < farthest;) {
    if (Question& next = *(*turn)->waiting.front(); has_room_for(next)) {
      let_through(next);
      turn = turns_.begin();
      passed = 0;
    } else {
      ++turn;
      ++passed;
    }
  }
}

}  // namespace holdfast::rules
