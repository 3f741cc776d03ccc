#include "proxy/gateway/action.hpp"

#include "formats/overloaded.hpp"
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

  const auto wait = uses_store && live.report.failure && !live.report.failure->hides_refusal
                        ? durable::permitted_wait(live)
                        : std::nullopt;
  live.report.lacked_prefer = wait && !live.understands_202();
  // A caller that has cancelled would never learn that it was kept.
  if (!wait || live.report.lacked_prefer || live.caller.was_cancelled())
    return Refuse{.may_be_repeat = uses_store};
  if (live.context.request.operation->outage.authority.empty()) return Defer{*wait};
  return Escalate{*wait};
}

Action without_effect(decision::LiveRequest& live, Action action) {
  using rules::Disposition;
  decision::Report& report = live.report;
  const auto describe = [&](Disposition disposition, int status) -> Action {
    report.disposition = disposition;
    report.status = status;
    if (status == 202 && report.failure) report.kept_for = report.failure->cause;
    return Describe{};
  };
  const Overloaded instead{
      [&](Forward& /*forward*/) {
        return describe(live.context.is_public() ? Disposition::passed : Disposition::would_execute,
                        200);
      },
      [&](ExecuteOnce& /*once*/) { return describe(Disposition::would_execute, 200); },
      [&](Defer& /*defer*/) { return describe(Disposition::deferred, 202); },
      [&](Escalate& /*escalate*/) {
        report.authority = live.context.request.operation->outage.authority;
        return describe(Disposition::escalated, 202);
      },
      [](Refuse& /*refusal*/) -> Action { return Refuse{}; },
      [](Describe& same) -> Action { return same; },
      [](ShowStatus& same) -> Action { return same; },
      [](AnswerPreflight& same) -> Action { return same; },
  };
  return std::visit(instead, action);
}

}  // namespace holdfast::gateway
