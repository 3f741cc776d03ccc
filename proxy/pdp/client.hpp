#pragma once

#include <mutex>

#include "metrics/histogram.hpp"
#include "metrics/per_worker.hpp"
#include "proxy/http/client.hpp"
#include "proxy/pdp/availability.hpp"
#include "proxy/pdp/circuit.hpp"
#include "proxy/pdp/question.hpp"
#include "proxy/support/quota.hpp"
#include "rules/result.hpp"
#include "rules/retry_budget.hpp"

namespace holdfast::pdp {

/// What every worker's client shares.
struct Shared {
  Shared(Settings chosen, http::Origin loaded, std::size_t workers)
      : settings(std::move(chosen)),
        origin(std::move(loaded)),
        in_flight(settings.max_in_flight),
        durations(workers) {}

  Settings settings;
  http::Origin origin;
  support::Quota in_flight;
  Availability availability;
  metrics::PerWorker<metrics::Histogram> durations;
  std::mutex budget_mutex;
  rules::RetryBudget budget;
};

/// Asks the PDP from one worker, under the timeouts, the retry budget, the concurrency limit and
/// the operation's breaker.
class Client {
 public:
  Client(Shared& shared, std::size_t worker);

  net::Task<rules::Result> ask(const Question& question, Circuit& circuit, net::Waiter& waiter);

 private:
  net::Task<rules::Result> ask_with_retries(const http::Call& call, net::Waiter& waiter,
                                            Instant started);
  [[nodiscard]] rules::Result read(const http::Fetched& fetched, Instant received) const;
  bool spend_retry(Instant now);

  Shared& shared_;
  std::size_t worker_;
  http::Client http_;
  std::string target_;
};

}  // namespace holdfast::pdp
