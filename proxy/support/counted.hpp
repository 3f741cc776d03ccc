#pragma once

#include <cstddef>

namespace holdfast::support {

/// Counts a task as running, however it ends. For one thread.
class Counted {
 public:
  explicit Counted(std::size_t& running) : running_(running) { ++running_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --running_; }

 private:
  std::size_t& running_;
};

}  // namespace holdfast::support
