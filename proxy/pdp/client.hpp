#pragma once

#include <mutex>

#include "metrics/histogram.hpp"
#include "metrics/per_worker.hpp"
#include "proxy/http/client.hpp"
#include "proxy/pdp/availability.hpp"
#include "proxy/pdp/circuit.hpp"
#include "proxy/pdp/limiter.hpp"
#include "proxy/pdp/probe.hpp"
#include "proxy/pdp/question.hpp"
#include "rules/result.hpp"
#include "rules/retry_budget.hpp"

namespace holdfast::pdp {

/// What every worker's client shares.
struct Shared {
  Shared(Settings chosen, std::size_t workers, support::Reloader& reloader,
         formats::Problems& problems)
      : settings(std::move(chosen)),
        origin(http::load_origin(settings.endpoint, reloader, problems)),
        limiter({settings.least_in_flight, settings.max_in_flight, settings.attempt_timeout}),
        probe(settings, origin, availability, reloader, problems),
        durations(workers) {}

  Settings settings;
  http::Origin origin;
  Limiter limiter;
  Availability availability;
  Probe probe;
  metrics::PerWorker<metrics::Histogram> durations;
  /// The last `Decided::bundle_set` with which OPA was seen to lack nothing.
  std::atomic<std::size_t> vouched_bundles = 0;
  std::mutex budget_mutex;
  rules::RetryBudget budget;
  /// If set, it is shown each question and what came of it.
  std::function<void(std::string_view, const http::Fetched&)> observer;
};

/// Asks the PDP from one worker, under the timeouts, the retry budget, the concurrency limit and
/// the operation's breaker. A failure comes back with its scope.
class Client {
 public:
  Client(Shared& shared, std::size_t worker);

  net::Task<rules::Result> ask(const Question& question, Circuit& circuit, net::Waiter& waiter);

 private:
  struct Asking;

  net::Task<std::optional<rules::CannotDetermine>> await_turn(Asking& asking);
  net::Task<rules::CannotDetermine> judge(Asking& asking, rules::CannotDetermine failure);
  void settle(Asking& asking, rules::CannotDetermine& failure, rules::Health health);
  rules::CannotDetermine refuse();
  [[nodiscard]] bool needs_vouching(const rules::Decided& decided) const;
  net::Task<std::optional<rules::CannotDetermine>> vouch_for(Asking& asking,
                                                             std::size_t bundle_set);
  rules::Result read(Asking& asking, const http::Fetched& fetched, Instant sent);
  std::optional<Instant> next_attempt(Asking& asking, const rules::CannotDetermine& failure);

  Shared& shared_;
  std::size_t worker_;
  http::Client http_;
  std::string target_;
  std::string lenient_target_;
};

}  // namespace holdfast::pdp
