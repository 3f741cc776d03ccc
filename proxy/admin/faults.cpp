#include "proxy/admin/faults.hpp"

#include <fmt/core.h>

#include "proxy/store/space.hpp"

namespace holdfast::admin {
namespace {

using State = rules::RequestState;

/// Which limit leaves no room for that treatment; empty if none does.
std::string_view why_full(const Call& call, rules::Treatment treatment) {
  const store::Overview& overview = call.recovery.overview();
  const store::Settings& settings = call.store.settings();
  if (overview.time == WallTime()) return {};
  // No request is smaller than its row and its head.
  if (overview.bytes_left < 2 * store::row_overhead) return "it has no space left";
  if (treatment == rules::Treatment::evaluate_locally)
    return overview.reviews >= settings.reviews ? "limits.reviews is reached" : "";
  const std::int64_t waiting =
      overview.total(State::awaiting_authorization) + overview.total(State::awaiting_authority);
  return waiting >= settings.kept ? "limits.kept is reached" : "";
}

}  // namespace

bool has_room_for(const Call& call, rules::Treatment treatment) {
  return !call.recovery.store_is_failing() && why_full(call, treatment).empty();
}

void write_faults(const Call& call, json::Writer& out) {
  const auto add = [&](std::string_view id, std::string_view detail) {
    out.begin_object().member("id", id).member("detail", text::printable(detail)).end_object();
  };
  out.key("problems").begin_array();
  if (call.recovery.store_is_failing())
    add("store.unavailable",
        "The store is failing. Requests that need it get 503, and counts may be old.");
  std::string_view limit = why_full(call, rules::Treatment::defer);
  if (limit.empty()) limit = why_full(call, rules::Treatment::evaluate_locally);
  if (!limit.empty())
    add("store.full",
        fmt::format("The store is full: {}. Requests that need room get 503.", limit));
  if (call.sink.health().is_failing || !call.sink.has_room_for_stored())
    add("evidence.failing",
        "Evidence is not being written. Once its buffer is full, allowed requests get 503.");
  if (const std::string why = call.recovery.notification_problem(); !why.empty())
    add("notifications.failing", fmt::format("Notifications are not being delivered: {}.", why));
  if (const auto file = call.shared.files.refused_file())
    add("reload.failing",
        fmt::format(
            "A change to {} was refused, so its last good version is in force. The log says why.",
            *file));
  if (const auto why = call.shared.snapshots ? call.shared.snapshots->complaint.get() : nullptr)
    add("snapshot.failing", fmt::format("{}{}.", text::upper(why->front()), why->substr(1)));
  out.end_array();
}

}  // namespace holdfast::admin
