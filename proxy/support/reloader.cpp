#include "proxy/support/reloader.hpp"

#include <sys/stat.h>

#include <utility>

#include "proxy/support/files.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::support {
namespace {

/// Differs whenever a file has been written, replaced or removed.
std::string stamp_of(const std::vector<formats::FileRef>& files) {
  std::string stamp;
  for (const formats::FileRef& file : files) {
    struct stat status{};
    ::stat(file.path.c_str(), &status);
    stamp += fmt::format("{}.{}.{}.{}.{} ", status.st_dev, status.st_ino, status.st_size,
                         status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return stamp;
}

}  // namespace

void Reloader::add(Watch watch, formats::Problems& problems) {
  load(watch, problems);
  if (!watch.files.empty()) watches_.push_back(std::move(watch));
}

void Reloader::load(Watch& watch, formats::Problems& problems) {
  watch.loaded_stamp = watch.polled_stamp = stamp_of(watch.files);
  watch.try_again = false;
  try {
    watch.load(problems);
  } catch (const BadFile& bad) {
    problems.add(bad.named_at(), bad.what());
    watch.try_again = bad.may_pass();
  } catch (const std::exception& error) {
    // Such as running out of memory.
    if (watch.files.empty()) throw;
    problems.add({watch.files.front().path.string()},
                 fmt::format("cannot be loaded: {}", error.what()));
  }
}

void Reloader::poll() {
  refresh(false);
}

void Reloader::reload_everything() {
  refresh(true);
}

void Reloader::refresh(bool forced) {
  std::erase_if(watches_, [](const Watch& watch) { return watch.owner.expired(); });
  for (Watch& watch : watches_) {
    const std::shared_ptr<void> owner = watch.owner.lock();
    const std::string stamp = stamp_of(watch.files);
    const bool settled = stamp == std::exchange(watch.polled_stamp, stamp);
    const bool is_news = forced || stamp != watch.loaded_stamp;
    if (!owner || !(forced || (settled && (is_news || watch.try_again)))) continue;

    formats::Problems problems;
    load(watch, problems);
    const std::string name = watch.files.front().path.string();
    watch.is_refused = !problems.empty();
    const auto refused = std::ranges::find_if(watches_, &Watch::is_refused);
    refused_.set(refused == watches_.end()
                     ? nullptr
                     : std::make_shared<const std::string>(refused->files.front().path.string()));
    if (problems.empty()) {
      for (const formats::Problem& warning : problems.warnings())
        log::warning("{}", warning.to_string());
      log::info("reloaded {}", name);
    } else if (is_news) {
      ++(watch.kind == Kind::rules ? rules_failures_ : credential_failures_);
      for (const formats::Problem& problem : problems.sorted()) {
        log::error("{}", problem.to_string());
      }
      // Last, so that whoever has seen this line has seen every reason.
      log::error("cannot reload {}; the last good version stays in force", name);
    }
  }
}

}  // namespace holdfast::support
