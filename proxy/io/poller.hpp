#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formats/units.hpp"
#include "proxy/io/descriptor.hpp"

namespace holdfast::io {

/// What the kernel has said about a descriptor since it was last asked.
struct Readiness {
  bool readable = false;
  bool writable = false;
  /// The peer has closed or failed, which one more read will show after any data.
  bool ended = false;
};

/// Edge-triggered epoll for one thread. A descriptor is registered once, so waiting for it costs
/// no system call.
class Poller {
 public:
  class Watcher {
   public:
    virtual void on_ready(Readiness readiness) = 0;

   protected:
    ~Watcher() = default;
  };

  Poller();

  /// For reading. Throws std::system_error.
  void watch(int descriptor, Watcher& watcher);
  void watch_writing_too(int descriptor);
  /// Call before closing it.
  void forget(int descriptor);
  /// Reports it readable at the next `poll`, for a reader that has stopped before the end.
  void remind(int descriptor);

  /// Tells watchers what is ready, after waiting for the first of them for up to `patience`. False
  /// if nothing is.
  bool poll(std::optional<Duration> patience);
  /// Ends the present or the next `poll`. Safe from any thread.
  void interrupt() const;

 private:
  struct Slot {
    Watcher* watcher = nullptr;
    /// Tells an event for this descriptor from one for an earlier one with its number.
    std::uint32_t generation = 0;
  };

  [[nodiscard]] std::uint64_t key_of(int descriptor) const;
  void deliver(std::uint64_t key, Readiness readiness) const;

  Descriptor epoll_;
  Descriptor interruption_;
  std::vector<Slot> slots_;
  std::vector<std::uint64_t> reminders_;
};

}  // namespace holdfast::io
