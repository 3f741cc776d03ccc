#include "proxy/snapshot/opa_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "formats/text.hpp"
#include "proxy/http/client.hpp"
#include "proxy/http1/pool.hpp"
#include "proxy/snapshot/archive.hpp"

namespace holdfast::snapshot {

namespace {

bool serves(const http::Fetched& fetched, std::string_view revision) {
  const auto* reply = std::get_if<http::Reply>(&fetched);
  if (reply == nullptr) return false;
  const json::Value answer = json::parse_or_absent(reply->body);
  const std::vector<json::Value>& bundles = answer["provenance"]["bundles"].children;
  return bundles.size() == 1 && bundles.front()["revision"].text == revision;
}

}  // namespace

std::filesystem::path find_opa() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing in this program changes the environment.
  const char* path = std::getenv("PATH");
  for (std::string_view folders = path != nullptr ? path : ""; !folders.empty();) {
    const std::filesystem::path candidate =
        std::filesystem::path(text::take_until(folders, ':')) / "opa";
    if (::access(candidate.c_str(), X_OK) == 0) return std::filesystem::absolute(candidate);
  }
  return {};
}

OpaProcess::OpaProcess(std::filesystem::path folder, std::string name)
    : folder_(std::move(folder)),
      name_(std::move(name)),
      folder_descriptor_(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  const std::string program = find_opa();
  if (program.empty()) throw Refused("there is no opa on PATH to evaluate it");
  if (!folder_descriptor_)
    throw Refused("its folder cannot be opened: " + support::error_text(errno));
  const std::string address = "unix://" + name_ + ".sock";
  const std::string bundle = name_ + ".tar.gz";
  const std::array<const char*, 14> arguments{
      "opa",         "run",           "--server",           "--skip-version-check",
      "--addr",      address.c_str(), "--unix-socket-perm", "600",
      "--log-level", "error",         "--bundle",           bundle.c_str(),
      nullptr};
  const support::Descriptor output(::openat(folder_descriptor_.get(), (name_ + ".log").c_str(),
                                            O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                                            S_IRUSR | S_IWUSR));
  const pid_t parent = ::getpid();
  pid_ = output ? ::fork() : -1;
  if (pid_ < 0) throw Refused("opa cannot be started: " + support::error_text(errno));
  if (pid_ > 0) return;

  // Other threads' locks are frozen here, so only system calls are safe. Its own session keeps a
  // terminal's Ctrl-C from ending it before the drain does.
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent && ::setsid() >= 0 &&
      ::fchdir(folder_descriptor_.get()) == 0 && ::dup2(output.get(), STDOUT_FILENO) >= 0 &&
      ::dup2(output.get(), STDERR_FILENO) >= 0) {
    // Asio's sockets are not closed on exec, and the callers' must not pass to OPA.
    ::closefrom(STDERR_FILENO + 1);
    ::execv(program.c_str(), const_cast<char* const*>(arguments.data()));
  }
  ::_exit(EXIT_FAILURE);
}

OpaProcess::~OpaProcess() {
  if (pid_ > 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
  for (const char* suffix : {".tar.gz", ".sock", ".log"})
    ::unlinkat(folder_descriptor_.get(), (name_ + suffix).c_str(), 0);
}

// By way of the descriptor, because a socket's path may be only 107 bytes long.
http::Origin OpaProcess::origin() const {
  http::Origin origin;
  origin.url.socket_path = fmt::format("/proc/self/fd/{}/{}.sock", folder_descriptor_.get(), name_);
  return origin;
}

bool OpaProcess::is_running() {
  if (pid_ > 0 && ::waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = -1;
  return pid_ > 0;
}

net::Task<> OpaProcess::await_ready(std::string revision, net::Waiter& waiter) {
  http::Client client(http1::make_pool(origin()));
  const http::Call call{"GET", "/v1/data/system/holdfast?provenance=true"};
  const Instant deadline = support::now() + std::chrono::seconds(60);
  while (is_running() && support::now() < deadline && !net::Loop::current().finishing()) {
    const http::Fetched fetched = co_await client.fetch(call, waiter, deadline);
    if (serves(fetched, revision)) co_return;
    co_await waiter.pause_until(support::now() + Duration(10));
  }
  throw Refused("OPA cannot load it: " + output());
}

std::string OpaProcess::output() const {
  constexpr std::size_t longest = 400;
  std::string start(longest, '\0');
  std::ifstream log(folder_ / (name_ + ".log"));
  start.resize(log.read(start.data(), longest).gcount());
  return std::string(text::trimmed(start));
}

}  // namespace holdfast::snapshot
