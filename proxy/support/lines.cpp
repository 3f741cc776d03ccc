#include "proxy/support/lines.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "formats/text.hpp"
#include "proxy/support/clock.hpp"
#include "proxy/support/descriptor.hpp"

namespace holdfast::support {
namespace {

using namespace std::chrono_literals;

class Progress {
 public:
  explicit Progress(int descriptor) {
    struct stat status{};
    if (::fstat(descriptor, &status) == 0) total_ = status.st_size;
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) fmt::print(stderr, "\r\033[K");
  }

  void add(std::size_t bytes) {
    done_ += bytes;
    if (now() < next_ || ::isatty(STDERR_FILENO) != 1) return;
    next_ = now() + 200ms;
    shown_ = true;
    fmt::print(stderr, "\rReading: {} MiB{}", done_ / mebibyte,
               total_ >= done_ ? fmt::format(", {}%", done_ * 100 / total_) : "");
  }

 private:
  std::size_t total_ = 0;
  std::size_t done_ = 0;
  Instant next_ = now() + 200ms;
  bool shown_ = false;
};

}  // namespace

void for_each_line(const std::string& file, const std::function<void(std::string_view)>& visit) {
  const Descriptor input(file == "-" ? ::dup(STDIN_FILENO)
                                     : ::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input) throw_errno("cannot read " + file);
  Progress progress(input.get());
  std::string block(256 * kibibyte, '\0');
  std::string line;
  while (const ssize_t size = ::read(input.get(), block.data(), block.size())) {
    if (size < 0) throw_errno("cannot read " + file);
    progress.add(size);
    std::replace(block.begin(), block.begin() + size, '\r', '\n');
    for (std::string_view rest(block.data(), size); !rest.empty();) {
      const bool ends = rest.find('\n') != std::string_view::npos;
      line += text::take_until(rest, '\n').substr(0, longest_line - line.size());
      if (!ends) break;
      if (!line.empty()) visit(line);
      line.clear();
    }
  }
  if (!line.empty()) visit(line);
}

}  // namespace holdfast::support
