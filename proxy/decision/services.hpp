#pragma once

#include "proxy/decision/decider.hpp"
#include "proxy/decision/recorder.hpp"
#include "proxy/decision/live_request.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::decision {

/// What one loop needs to decide about requests, send them and record them.
struct Services {
  Services(Shared& common, evidence::Sink& sink, store::Store& durable, std::size_t worker)
      : shared(common),
        store(durable),
        decider(common, sink, durable, worker),
        recorder(common, sink, worker),
        upstream(common.upstream) {}

  /// Withholds the permit if what it permits could not be recorded.
  [[nodiscard]] Decision weigh(Result ruling, const DecisionContext& context) const;

  /// Records the report, and answers with it.
  net::Task<> refuse(LiveRequest& live, const Report& report);

  /// Answers with a report that has been recorded.
  net::Task<> answer(LiveRequest& live, const Report& report);

  Shared& shared;
  store::Store& store;
  Decider decider;
  Recorder recorder;
  http::Pool upstream;
};

}  // namespace holdfast::decision
