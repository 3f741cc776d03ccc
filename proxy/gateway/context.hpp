#pragma once

#include "proxy/gateway/decider.hpp"
#include "proxy/gateway/recorder.hpp"
#include "proxy/gateway/visit.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::gateway {

/// What one loop needs to decide about requests, send them and record them.
struct Context {
  Context(Shared& common, evidence::Sink& sink, store::Store& durable, std::size_t worker)
      : shared(common),
        store(durable),
        decider(common, sink, durable, worker),
        recorder(common, sink, worker),
        upstream(common.upstream) {}

  /// Withholds the permit if what it permits could not be recorded.
  [[nodiscard]] Verdict weigh(Ruling ruling, const Inquiry& inquiry) const;

  /// Records the report, and answers with it.
  io::Task<> refuse(Visit& visit, const Report& report);

  /// Answers with a report that has been recorded.
  io::Task<> answer(Visit& visit, const Report& report);

  Shared& shared;
  store::Store& store;
  Decider decider;
  Recorder recorder;
  http::Pool upstream;
};

}  // namespace holdfast::gateway
