#include "proxy/evidence/output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "proxy/support/files.hpp"

namespace holdfast::evidence {
namespace {

/// A crash can leave half a record, which would swallow the next one.
bool ends_mid_line(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const support::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char last = '\n';
  return ::pread(file.get(), &last, 1, status.st_size - 1) == 1 && last != '\n';
}

}  // namespace

Output::Output(std::optional<formats::FileRef> file) : file_(std::move(file)) {
  if (file_ && !open()) {
    const int error = errno;
    const std::filesystem::path folder = std::filesystem::absolute(file_->path).parent_path();
    throw support::BadFile(*file_,
                           "cannot be written: " + support::write_error_text(error, folder));
  }
  if (!file_ && (::fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
    throw std::runtime_error(
        "stdout is closed, so no evidence could be written; set evidence.file");
}

bool Output::open() {
  if (!file_) return false;
  support::Descriptor opened(::open(file_->path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC,
                                    S_IRUSR | S_IWUSR | S_IRGRP));
  if (!opened || (ends_mid_line(file_->path) && ::write(opened.get(), "\n", 1) != 1)) return false;
  descriptor_ = std::move(opened);
  return true;
}

bool Output::was_rotated() const {
  struct stat held{};
  struct stat named{};
  if (!file_ || ::fstat(descriptor_.get(), &held) != 0) return false;
  return ::stat(file_->path.c_str(), &named) != 0 || named.st_ino != held.st_ino ||
         named.st_dev != held.st_dev;
}

bool Output::write(std::string_view& lines) {
  // If the new file cannot be opened, the old one goes on taking records.
  if (!mid_line_ && was_rotated()) open();
  while (!lines.empty()) {
    const ssize_t written = ::write(target(), lines.data(), lines.size());
    if (written > 0) {
      mid_line_ = lines[static_cast<std::size_t>(written) - 1] != '\n';
      lines.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      // Whoever started the process may have made its stdout non-blocking.
      pollfd writable{.fd = target(), .events = POLLOUT, .revents = 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace holdfast::evidence
