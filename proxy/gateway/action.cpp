#include "proxy/gateway/action.hpp"

#include "proxy/durable/repeats.hpp"

namespace holdfast::gateway {

Action choose_action(decision::LiveRequest& live, decision::Decision decided) {
  const bool uses_store = live.questions > 0 && live.executes_once && decided.concerns_the_store();
  live.report = std::move(decided.report);
  if (decided.permit && live.repeat_doubt) {
    durable::note_store_failure(live, *live.repeat_doubt);
    return Refuse{};
  }
  if (decided.permit && uses_store) return ExecuteOnce{std::move(*decided.permit)};
  if (decided.permit) return Forward{std::move(*decided.permit)};

  const auto wait =
      uses_store && live.report.failure ? durable::permitted_wait(live) : std::nullopt;
  if (!wait) return Refuse{.may_be_repeat = uses_store};
  if (live.context.request.operation->outage.authority.empty()) return Defer{*wait};
  return Escalate{*wait};
}

}  // namespace holdfast::gateway
