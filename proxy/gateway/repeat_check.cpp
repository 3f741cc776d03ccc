#include "proxy/gateway/repeat_check.hpp"

#include "proxy/decision/stored_identity.hpp"

namespace holdfast::gateway {

std::optional<std::string_view> idempotency_key_of(const http::RequestHead& head) {
  constexpr std::size_t longest = 255;
  std::string_view key = head.headers["idempotency-key"];
  if (key.size() >= 2 && key.front() == '"' && key.back() == '"')
    key = key.substr(1, key.size() - 2);
  if (key.empty() || key.size() > longest || head.headers.count("idempotency-key") > 1)
    return std::nullopt;
  return key;
}

RepeatCheck plan_repeat_check(decision::LiveRequest& live, const decision::Shared& shared,
                              const store::Store& store) {
  using Care = decision::OpenOperations::Care;
  const http::RequestHead& head = live.caller.head();
  const rules::Request& request = live.context.request;
  // An upgrade has no end to claim or to replay, so it is never stored.
  if (!request.subject || head.websocket) return RepeatCheck::none;
  const rules::ExecutionRule& rule = request.operation->execution;
  // Nor may a stream be waited for. But a caller that sends a key relies on it, whatever the type.
  if (live.may_be_rpc_stream() && head.headers.count("idempotency-key") == 0 &&
      !rule.require_idempotency_key)
    return RepeatCheck::none;
  live.executes_once = rule.once;
  if (live.executes_once || !store.in_use()) return RepeatCheck::none;
  const Care care = shared.open_operations.care_for(*request.operation, live.context.rules());
  live.executes_once = care == Care::execute_once;
  if (live.executes_once || http::is_safe(head.method)) return RepeatCheck::none;
  if (idempotency_key_of(head)) return RepeatCheck::by_key;
  if (care == Care::none || head.headers.count("idempotency-key") > 0) return RepeatCheck::none;
  return care == Care::check ? RepeatCheck::by_contents : RepeatCheck::by_contents_if_possible;
}

net::Task<> check_for_repeat(RepeatCheck check, decision::LiveRequest& live,
                             const decision::Shared& shared, store::Store& store) {
  if (check == RepeatCheck::by_key)
    live.idempotency_key = idempotency_key_of(live.caller.head()).value_or("");
  const store::Record arriving = new_record(live, shared);
  auto found = co_await store.read(live.store_client(), store::find_earlier, arriving);
  if (auto* failure = std::get_if<rules::CannotDetermine>(&found)) {
    if (check != RepeatCheck::by_contents_if_possible) live.repeat_doubt = std::move(*failure);
    co_return;
  }
  live.executes_once = std::get<0>(found).has_value();
}

}  // namespace holdfast::gateway
