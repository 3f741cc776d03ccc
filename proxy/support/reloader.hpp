#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "formats/problems.hpp"

namespace holdfast::support {

/// A value that one thread replaces while others read it.
template <class T>
class Latest {
 public:
  [[nodiscard]] std::shared_ptr<const T> get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }

  void set(std::shared_ptr<const T> value) {
    const std::scoped_lock lock(mutex_);
    value_.swap(value);
    ++version_;
  }

  /// Changes with every `set`, and costs no lock to read.
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const T> value_;
  std::atomic<std::uint64_t> version_ = 0;
};

template <class T>
using Reloading = std::shared_ptr<const Latest<T>>;

/// Keeps values in step with the files they are made from. A bad file leaves the last good value
/// in force. Files are polled by name, which also sees Kubernetes swap a symlink above them.
class Reloader {
 public:
  enum class Kind : std::uint8_t { rules, credentials };

  /// Makes the value now and after each change. `make` takes a `Problems&`, and refuses the files
  /// by adding to it or by throwing BadFile. Watching ends with the last reference to the result.
  template <class T, class Make>
  Reloading<T> watch(const std::vector<formats::FileRef>& files, formats::Problems& problems,
                     const Make& make, Kind kind = Kind::credentials) {
    auto latest = std::make_shared<Latest<T>>();
    const auto load = [target = latest.get(), make](formats::Problems& found) {
      const std::size_t found_before = found.count();
      auto value = std::make_shared<const T>(make(found));
      if (found.count() == found_before) target->set(std::move(value));
    };
    add({.kind = kind, .files = files, .owner = latest, .load = load}, problems);
    return latest;
  }

  /// Reloads what has changed and then stayed the same since the last poll, so that a file is not
  /// read while it is half written.
  void poll();

  void reload_everything();

  /// Safe from any thread.
  [[nodiscard]] std::uint64_t failures(Kind kind) const {
    return kind == Kind::rules ? rules_failures_ : credential_failures_;
  }

  /// A file whose latest version was refused; null if there is none. Safe from any thread.
  [[nodiscard]] std::shared_ptr<const std::string> refused_file() const { return refused_.get(); }

 private:
  struct Watch {
    Kind kind;
    std::vector<formats::FileRef> files;
    std::weak_ptr<void> owner;
    std::function<void(formats::Problems&)> load;
    std::string loaded_stamp{};
    std::string polled_stamp{};
    bool try_again = false;
    bool is_refused = false;
  };

  void add(Watch watch, formats::Problems& problems);
  void refresh(bool forced);
  static void load(Watch& watch, formats::Problems& problems);

  std::list<Watch> watches_;
  Latest<std::string> refused_;
  std::atomic<std::uint64_t> rules_failures_ = 0;
  std::atomic<std::uint64_t> credential_failures_ = 0;
};

}  // namespace holdfast::support
