#pragma once

#include "proxy/decision/live_request.hpp"
#include "proxy/store/store.hpp"

/// Other rules, here or on another replica, may have stored a request that this one repeats. So one
/// whose own rule does not execute it once may still have to be looked for.
namespace holdfast::gateway {

/// Nothing unless the header is given once, and is of a length that can be stored.
std::optional<std::string_view> idempotency_key_of(const http::RequestHead& head);

enum class RepeatCheck : std::uint8_t { none, by_key, by_contents, by_contents_if_possible };

/// Sets `executes_once` if that is known without the store.
RepeatCheck plan_repeat_check(decision::LiveRequest& live, const decision::Shared& shared,
                              const store::Store& store);

/// Sets `executes_once` if it may be a repeat, and `repeat_doubt` if the store cannot say. A check
/// by contents needs `digest_contents`.
net::Task<> check_for_repeat(RepeatCheck check, decision::LiveRequest& live,
                             const decision::Shared& shared, store::Store& store);

}  // namespace holdfast::gateway
