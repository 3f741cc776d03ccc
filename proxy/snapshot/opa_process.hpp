#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "proxy/http/origin.hpp"
#include "proxy/net/waiter.hpp"
#include "proxy/support/descriptor.hpp"

namespace holdfast::snapshot {

/// The `opa` on PATH, or an empty path.
std::filesystem::path find_opa();

/// An `opa` process that serves one bundle on a private unix socket. It dies with this object, and
/// with the thread that made it, even under `kill -9`.
class OpaProcess {
 public:
  /// Serves `NAME.tar.gz` in `folder`, and removes that in the end. Throws Refused.
  OpaProcess(std::filesystem::path folder, std::string name);
  OpaProcess(const OpaProcess&) = delete;
  OpaProcess& operator=(const OpaProcess&) = delete;
  ~OpaProcess();

  [[nodiscard]] http::Origin origin() const;
  bool is_running();

  /// Waits until it serves the bundle with that revision. Throws Refused.
  net::Task<> await_ready(std::string revision, net::Waiter& waiter);

  /// The start of what it has printed.
  [[nodiscard]] std::string output() const;

 private:
  std::filesystem::path folder_;
  std::string name_;
  support::Descriptor folder_descriptor_;
  pid_t pid_ = -1;
};

}  // namespace holdfast::snapshot
