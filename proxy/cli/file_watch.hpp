#pragma once

#include "proxy/cli/setup.hpp"
#include "proxy/evidence/sink.hpp"
#include "proxy/net/loop.hpp"

namespace holdfast::cli {

/// Reloads the rules and credentials when their files change, and records each version of the
/// rules. Reading and parsing block, so it has a thread of its own.
class FileWatch {
 public:
  FileWatch(Setup& setup, evidence::Sink& sink);

  /// Safe from any thread.
  void reload_everything();

 private:
  net::Task<> poll_regularly();
  void record_rules_if_new();

  Setup& setup_;
  evidence::Sink& sink_;
  std::uint64_t recorded_rules_ = 0;
  /// Last, so that it ends first.
  net::LoopThread thread_;
};

}  // namespace holdfast::cli
