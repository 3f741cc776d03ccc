#pragma once

#include "proxy/decision/decider.hpp"
#include "proxy/decision/live_request.hpp"
#include "proxy/decision/recorder.hpp"
#include "proxy/http/rpc.hpp"
#include "proxy/http1/pool.hpp"
#include "proxy/http2/pool.hpp"
#include "proxy/store/store.hpp"

namespace holdfast::decision {

/// What one loop needs to decide about requests, send them and record them.
struct Services {
  Services(Shared& common, evidence::Sink& sink, store::Store& durable, std::size_t worker)
      : shared(common),
        store(durable),
        decider(common, sink, durable, worker),
        recorder(common, sink, worker),
        upstream(http1::make_pool(common.upstream)),
        upstream_http2(http2::make_pool(common.upstream)) {}

  [[nodiscard]] http::Pool& upstream_for(const http::RequestHead& request) const {
    using Protocol = UpstreamSettings::Protocol;
    const Protocol chosen = shared.settings.upstream.protocol;
    const bool needs_http2 = chosen == Protocol::by_request
                                 ? http::rpc_of(request.headers) == http::Rpc::grpc ||
                                       http::is_rpc_stream_over_http2(request)
                                 : chosen == Protocol::http2 && !request.websocket;
    return needs_http2 ? *upstream_http2 : *upstream;
  }

  Shared& shared;
  store::Store& store;
  Decider decider;
  Recorder recorder;
  std::unique_ptr<http::Pool> upstream;
  std::unique_ptr<http::Pool> upstream_http2;
};

}  // namespace holdfast::decision
