#include "proxy/evidence/sink.hpp"

#include <gmock/gmock.h>

#include <cerrno>
#include <functional>

#include "proxy/support/clock.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::evidence {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Stands in for the disk, which a test cannot make fail. Returns an `errno`, or 0.
std::function<int()>& disk() {
  static std::function<int()> flush;
  return flush;
}

struct Flushed {
  std::vector<std::string> lines;
  std::vector<std::uint64_t> written_at_each_flush;
  std::uint64_t written = 0;
  std::uint64_t failures = 0;
};

/// Writes one ordinary record and one from the store, while the first flush ends with `error`.
Flushed write_through(int error) {
  const formats::FileRef file{::testing::TempDir() + support::random_id(), {}};
  Flushed flushed;
  Sink sink({.file = file});
  const std::shared_ptr<void> mend_disk(nullptr, [](void* /*none*/) { disk() = nullptr; });
  disk() = [&] {
    flushed.written_at_each_flush.push_back(sink.last_written());
    return std::exchange(error, 0);
  };
  sink.write(R"({"event":"ordinary"})", Sink::IfFull::keep);
  sink.write_durably(R"({"event":"stored"})", support::wall_time());
  sink.await_written(std::chrono::minutes(1));
  flushed.written = sink.last_written();
  flushed.failures = sink.health().write_failures;
  flushed.lines = support::read_secret_lines(file);
  std::filesystem::remove(file.path);
  return flushed;
}

TEST(Sink, AStoredRecordIsNotWrittenUntilItHasBeenFlushed) {
  const Flushed flushed = write_through(EIO);
  EXPECT_THAT(flushed.lines,
              ElementsAre(HasSubstr("ordinary"), HasSubstr("stored"), HasSubstr("stored")));
  EXPECT_THAT(flushed.written_at_each_flush, ElementsAre(::testing::Lt(2), ::testing::Lt(2)));
  EXPECT_EQ(flushed.written, 2);
  EXPECT_EQ(flushed.failures, 1);
}

TEST(Sink, WhatCannotBeFlushedAtAllIsWrittenOnce) {
  const Flushed flushed = write_through(EINVAL);
  EXPECT_THAT(flushed.lines, ElementsAre(HasSubstr("ordinary"), HasSubstr("stored")));
  EXPECT_EQ(flushed.written, 2);
  EXPECT_EQ(flushed.failures, 0);
}

}  // namespace
}  // namespace holdfast::evidence

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int __real_fdatasync(int descriptor);

extern "C" int __wrap_fdatasync(int descriptor) {
  if (!holdfast::evidence::disk()) return __real_fdatasync(descriptor);
  errno = holdfast::evidence::disk()();
  return errno == 0 ? 0 : -1;
}
// NOLINTEND(readability-identifier-naming)
