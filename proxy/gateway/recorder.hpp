#pragma once

#include "proxy/evidence/sink.hpp"
#include "proxy/gateway/report.hpp"
#include "proxy/gateway/shared.hpp"

namespace holdfast::gateway {

/// Writes one worker's reports into the evidence and the metrics.
class Recorder {
 public:
  Recorder(Shared& shared, evidence::Sink& sink, std::size_t worker)
      : shared_(shared), sink_(sink), worker_(worker) {}

  /// Nothing protected may run while this is false.
  [[nodiscard]] bool can_record() const { return sink_.has_room(); }

  void decision(const Inquiry& inquiry, const Report& report);

  /// How a request ended whose decision was recorded earlier.
  void execution(const Inquiry& inquiry, const Report& report);

  /// Call once for each inquiry, when its response's head is known.
  void count(const Inquiry& inquiry, const Report& report);

  /// For a response that broke off after it was counted.
  void count_broken_response(const Inquiry& inquiry);

 private:
  Shared& shared_;
  evidence::Sink& sink_;
  std::size_t worker_;
};

}  // namespace holdfast::gateway
