#pragma once

#include "proxy/decision/decider.hpp"
#include "proxy/decision/live_request.hpp"
#include "proxy/decision/recorder.hpp"
#include "proxy/http1/pool.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::decision {

/// What one loop needs to decide about requests, send them and record them.
struct Services {
  Services(Shared& common, evidence::Sink& sink, store::Store& durable, std::size_t worker)
      : shared(common),
        store(durable),
        decider(common, sink, durable, worker),
        recorder(common, sink, worker),
        upstream(http1::make_pool(common.upstream)) {}

  Shared& shared;
  store::Store& store;
  Decider decider;
  Recorder recorder;
  std::unique_ptr<http::Pool> upstream;
};

}  // namespace holdfast::decision
