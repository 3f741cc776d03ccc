#pragma once

#include <functional>
#include <vector>

#include "proxy/io/loop.hpp"

namespace holdfast::io {

/// Has a loop call `handler` for each of these signals, until it finishes. One may exist at a time.
class Signals final : Poller::Watcher {
 public:
  Signals(Loop& loop, const std::vector<int>& numbers, std::function<void(int)> handler);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

 private:
  void on_ready(Readiness readiness) override;

  Loop& loop_;
  std::function<void(int)> handler_;
  Descriptor reading_end_;
  Descriptor writing_end_;
};

}  // namespace holdfast::io
