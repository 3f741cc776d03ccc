#pragma once

#include <filesystem>
#include <set>

#include "proxy/http1/service.hpp"
#include "tests/simulation/history.hpp"

namespace holdfast::simulation {

inline constexpr Duration attempt_timeout = 300ms;
inline constexpr Duration response_timeout = 3s;
/// However well the PDP is, this caller's questions fail.
inline constexpr std::string_view saboteur = "saboteur";

net::Task<> reply(http::Downstream& caller, int status, std::string_view body);
net::Task<> take(http::Downstream& caller, Duration time);
net::Task<json::Value> read_question(http::Downstream& caller);

/// The PDP, the snapshot's evaluator and the upstream, each on a unix socket of its name.
class Surroundings {
 public:
  enum class Health : std::uint8_t {
    well,
    silent,
    late,
    hangs_up,
    errs,
    babbles,
    fails_to_evaluate,
    /// It passes its probe, and answers no question.
    waits_for_data,
  };
  static Health any_health();

  Surroundings(const std::filesystem::path& folder, History& history);
  void start();

  /// Answers truthfully, and holds to a "no" from then on.
  bool was_delivered(const std::string& execution_id);

  Health pdp_health = Health::well;
  std::uint64_t odds_of_stray_failure = 0;
  /// Until then the proxy may have missed an answer that was given in time.
  Instant disturbed_until;
  Instant upstream_busy_until;
  std::set<std::string> revoked;
  std::int64_t snapshot_revision = 41;

 private:
  net::Task<> as_pdp(http::Downstream& caller);
  net::Task<> as_evaluator(http::Downstream& caller);
  net::Task<> as_upstream(http::Downstream& caller);

  History& history_;
  std::set<std::string> delivered_;
  std::set<std::string> asked_;
  http1::Service pdp_;
  http1::Service evaluator_;
  http1::Service upstream_;
};

}  // namespace holdfast::simulation
