#include "proxy/admin/call.hpp"

#include <fmt/format.h>
#include <limits>

namespace holdfast::admin {

std::string_view Call::parameter(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &percent::FormField::name);
  return found == query.end() ? std::string_view() : found->value;
}

std::variant<store::Paging, Refusal> Call::paging() const {
  constexpr std::int64_t largest_page = 1000;
  store::Paging paging;
  if (const std::string_view limit = parameter("limit"); !limit.empty()) {
    paging.limit = text::to_number<std::int64_t>(limit).value_or(0);
  }
  if (paging.limit < 1 || paging.limit > largest_page) {
    return Refusal(400, fmt::format("'limit' is a whole number from 1 to {}.", largest_page));
  }
  const std::string_view order = parameter("order");
  paging.newest_first = order == "newest";
  if (!order.empty() && order != "oldest" && !paging.newest_first)
    return Refusal(400, "'order' is oldest or newest.");
  if (paging.newest_first) paging.after.moment = std::numeric_limits<store::Moment>::max();
  std::string_view after = parameter("after");
  if (after.empty()) return paging;
  const auto moment = text::to_number<store::Moment>(text::take_until(after, '.'));
  if (!moment || !text::is_word(after, "-"))
    return Refusal(400, "'after' takes an earlier page's 'next'.");
  paging.after = {*moment, std::string(after)};
  return paging;
}

std::string_view Call::reason() const {
  return text::trimmed(body["reason"].string().value_or(""));
}

void Call::begin_record(std::string_view event, json::Writer& out) const {
  out.begin_object().member("event", event).member("action", action).member_if_any(id_name, id);
  out.member("subject", who.id).member("issuer", who.issuer);
}

std::string Call::action_record() const {
  json::Writer out;
  begin_record("admin_action", out);
  if (action == "resolve") out.key("delivered").value(body["delivered"]);
  return out.member_if_any("reason", reason()).end_object().str();
}

store::Action Call::history_entry() const {
  return {action, who.id, who.issuer, std::string(reason()),
          action == "resolve" ? body["delivered"].boolean() : std::nullopt};
}

std::string end_page(const std::optional<store::Cursor>& next, json::Writer& out) {
  out.end_array().member_or_null("next", next ? fmt::format("{}.{}", next->moment, next->id) : "");
  return out.end_object().str();
}

}  // namespace holdfast::admin
