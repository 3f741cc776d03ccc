#pragma once

#include <deque>
#include <filesystem>
#include <map>

#include "proxy/http1/service.hpp"
#include "tests/simulation/machine.hpp"

namespace holdfast::simulation {

/// How a PDP behaves under load. As it stands here, it has room for any number of questions.
struct Shape {
  /// Each answer takes a time between these two.
  Duration quickest{1};
  Duration slowest{1};
  /// If set, the operation `slow` takes this long instead.
  Duration slow_operation{0};
  /// If set, answers take `quickest` and `slowest` by turns, for this long each.
  Duration step{0};
  /// If set, only this many questions are worked on at once, and the rest queue.
  std::size_t workers = 0;
  /// Whether it works through its queue even where the proxy has given up, as a busy OPA does.
  bool finishes_everything = false;
  /// If set, it throttles what is beyond this many a second, and its probe too.
  int quota = 0;
  /// Whether the quota is given out whole at the start of each second.
  bool has_fixed_window = false;
  /// If set, each question needs one of this many connections to a data source. One that hangs
  /// keeps its connection for `hold`.
  std::size_t connections = 0;
  Duration hold{0};
  /// From `trouble_at`.
  enum class Trouble : std::uint8_t { none, replica_errs, replica_freezes, data_hangs, dies };
  Trouble trouble = Trouble::none;
  Instant trouble_at = Instant::max();
  /// Everyone else is allowed.
  std::string revoked;
};

/// Three replicas behind a balancer that deals connections in turn. A question about the resource
/// `hang` is never answered.
class ShapedPdp {
 public:
  ShapedPdp(const std::filesystem::path& folder, Shape shape);
  void start() { service_.start(); }

  /// Each time at which it had no room for a question, in seconds.
  [[nodiscard]] const std::vector<double>& shortages() const { return shortages_; }

 private:
  net::Task<> serve(http::Downstream& caller);
  net::Task<bool> work_on(http::Downstream& caller, const json::Value& question);
  net::Task<bool> queue_for(http::Downstream& caller, std::size_t servers);
  void leave_queue(http::Downstream& caller);
  bool is_on_bad_replica(http::Downstream& caller);
  bool is_over_quota();
  [[nodiscard]] Duration time_for(const json::Value& question) const;
  void note_shortage();

  Machine& machine_ = Machine::get();
  Shape shape_;
  http1::Service service_;
  std::size_t dealt_ = 0;
  std::map<const void*, std::size_t> replicas_;
  /// Those at the front are being worked on.
  std::deque<http::Downstream*> queue_;
  double tokens_ = 0;
  double refilled_ = 0;
  std::vector<double> shortages_;
};

}  // namespace holdfast::simulation
