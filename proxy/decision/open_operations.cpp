#include "proxy/decision/open_operations.hpp"

#include "proxy/support/clock.hpp"

namespace holdfast::decision {

void OpenOperations::update(const store::Overview* overview) {
  if (overview != nullptr) {
    for (const auto& [of, count] : overview->requests) {
      if (is_waiting(of.second) || of.second == rules::RequestState::indeterminate) add(of.first);
    }
    for (const std::string& operation : overview->replayed_operations) add(operation);
    const Instant long_ago = support::now() - rules::repeat_window;
    const std::scoped_lock lock(mutex_);
    std::erase_if(last_seen_, [&](const auto& entry) { return entry.second < long_ago; });
    is_empty_ = last_seen_.empty();
  }
  has_looked_ = true;
}

void OpenOperations::add(const std::string& operation) {
  const std::scoped_lock lock(mutex_);
  last_seen_[operation] = support::now();
  is_empty_ = false;
}

OpenOperations::Care OpenOperations::care_for(const rules::Operation& operation,
                                              const rules::Rules& rules) const {
  const Care otherwise = has_looked_ ? Care::none : Care::check_if_possible;
  if (is_empty_) return otherwise;
  const std::scoped_lock lock(mutex_);
  if (last_seen_.contains(operation.name)) return Care::execute_once;
  const auto is_unknown = [&](const auto& entry) { return rules.find(entry.first) == nullptr; };
  return std::ranges::any_of(last_seen_, is_unknown) ? Care::check : otherwise;
}

}  // namespace holdfast::decision
