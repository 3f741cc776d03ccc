#include "tests/simulation/shaped_pdp.hpp"

#include <cmath>

#include "tests/simulation/surroundings.hpp"

namespace holdfast::simulation {
namespace {

using Trouble = Shape::Trouble;

bool has_left(http::Downstream& caller) {
  return caller.check_caller() != net::Status::blocked;
}

/// False if the proxy gives up first.
net::Task<bool> outlast(http::Downstream& caller, Instant deadline) {
  while (support::now() < deadline && !has_left(caller)) co_await caller.waiter().until(deadline);
  co_return !has_left(caller);
}

}  // namespace

ShapedPdp::ShapedPdp(const std::filesystem::path& folder, Shape shape)
    : shape_(std::move(shape)),
      service_("unix:" + (folder / "pdp").string(),
               [this](http::Downstream& caller) { return serve(caller); }) {}

net::Task<> ShapedPdp::serve(http::Downstream& caller) {
  const bool is_bad_replica = is_on_bad_replica(caller);
  const json::Value question = co_await read_question(caller);
  const bool is_probe = caller.head().method == "GET";
  const Trouble trouble = machine_.now >= shape_.trouble_at ? shape_.trouble : Trouble::none;
  if (trouble == Trouble::dies) co_return;
  if (trouble == Trouble::replica_errs && is_bad_replica)
    co_return co_await reply(caller, 503, "{}");
  if (is_over_quota()) co_return co_await reply(caller, 429, "{}");
  if ((trouble == Trouble::replica_freezes && is_bad_replica) ||
      (trouble == Trouble::data_hangs && !is_probe)) {
    co_await outlast(caller, Instant::max());
    co_return;
  }
  if (is_probe) co_return co_await reply(caller, 200, "{}");
  const bool is_done = co_await work_on(caller, question);
  if (!is_done) co_return;
  const std::string body =
      fmt::format(R"({{"result":{}}})", question["subject"]["id"].text != shape_.revoked);
  co_await reply(caller, 200, body);
}

net::Task<bool> ShapedPdp::work_on(http::Downstream& caller, const json::Value& question) {
  const bool hangs = question["resource"]["id"].text == "hang";
  const std::size_t servers = std::max(shape_.workers, shape_.connections);
  bool is_done = true;
  if (servers > 0) is_done = co_await queue_for(caller, servers);
  if (is_done && hangs && shape_.connections > 0) co_await take(caller, shape_.hold);
  const Instant end = hangs ? Instant::max() : machine_.now + time_for(question);
  if (shape_.finishes_everything) co_await caller.waiter().pause_until(end);
  if (is_done) is_done = co_await outlast(caller, end);
  if (servers > 0) leave_queue(caller);
  co_return is_done;
}

net::Task<bool> ShapedPdp::queue_for(http::Downstream& caller, std::size_t servers) {
  queue_.push_back(&caller);
  const Instant arrived = machine_.now;
  const auto is_served = [&] {
    const auto served =
        queue_.begin() + static_cast<std::ptrdiff_t>(std::min(servers, queue_.size()));
    return std::find(queue_.begin(), served, &caller) != served;
  };
  while (!is_served() && (shape_.finishes_everything || !has_left(caller)))
    co_await caller.waiter().until(Instant::max());
  if (machine_.now > arrived + 50ms) note_shortage();
  co_return !has_left(caller);
}

void ShapedPdp::leave_queue(http::Downstream& caller) {
  queue_.erase(std::ranges::find(queue_, &caller));
  const std::size_t servers = std::max(shape_.workers, shape_.connections);
  if (queue_.size() >= servers) queue_[servers - 1]->waiter().waker().wake();
}

bool ShapedPdp::is_on_bad_replica(http::Downstream& caller) {
  if (caller.bytes_sent() == 0) replicas_[&caller.peer()] = dealt_++ % 3;
  return replicas_[&caller.peer()] == 0;
}

bool ShapedPdp::is_over_quota() {
  if (shape_.quota == 0) return false;
  const double now = shape_.has_fixed_window ? std::floor(machine_.seconds()) : machine_.seconds();
  tokens_ = std::min<double>(shape_.quota,
                             tokens_ + ((now - std::exchange(refilled_, now)) * shape_.quota));
  if (tokens_ < 1) {
    note_shortage();
    return true;
  }
  --tokens_;
  return false;
}

Duration ShapedPdp::time_for(const json::Value& question) const {
  if (shape_.slow_operation > 0ms && question["operation"].text == "slow")
    return shape_.slow_operation;
  if (shape_.step == 0ms) return shape_.quickest + machine_.up_to(shape_.slowest - shape_.quickest);
  return machine_.now.time_since_epoch() / shape_.step % 2 == 0 ? shape_.quickest : shape_.slowest;
}

void ShapedPdp::note_shortage() {
  if (shortages_.empty() || machine_.seconds() > shortages_.back() + 0.1)
    shortages_.push_back(machine_.seconds());
}

}  // namespace holdfast::simulation
