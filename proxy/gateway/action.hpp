#pragma once

#include <variant>

#include "proxy/durable/execute_once.hpp"

namespace holdfast::gateway {

/// Stream it to the upstream.
struct Forward {
  rules::Permit permit;
};
/// Claim it in the store first, so that a repeat of it cannot run.
struct ExecuteOnce {
  rules::Permit permit;
};
struct Defer {
  durable::Wait wait;
};
struct Escalate {
  durable::Wait wait;
};
struct Refuse {
  /// The caller must then hear about the earlier request, which may yet run.
  bool may_be_repeat = false;
};
/// In shadow mode: tell the caller what would have been done.
struct Describe {};
/// Answer it from `/.holdfast/`.
struct ShowStatus {};
struct AnswerPreflight {};

/// What is to be done with a request. Only those that hold a permit can reach the upstream.
using Action = std::variant<Forward, ExecuteOnce, Defer, Escalate, Refuse, Describe, ShowStatus,
                            AnswerPreflight>;

/// Also makes the decision's report the request's own.
Action choose_action(decision::LiveRequest& live, decision::Decision decided);

/// What a shadow does instead. Any permit ends here.
Action without_effect(decision::LiveRequest& live, Action action);

}  // namespace holdfast::gateway
