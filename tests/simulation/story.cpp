#include "tests/simulation/story.hpp"

#include <fstream>

#include "tests/simulation/people.hpp"
#include "tests/simulation/replica.hpp"

namespace holdfast::simulation {
namespace {

constexpr int intents = 16;
constexpr int saboteurs_intents = 8;
constexpr Duration length_of_trouble = 6s;
constexpr Duration lease = 1s;

constexpr std::string_view rules_file = R"(
version: v{version}
operations:
  export:
    match: POST /export/{{intent}}
    execution: {{once: true, reconcile: "unix:{upstream}:/executions/{{execution_id}}"}}
    outage: {export}
  access:
    match: POST /access/{{intent}}
    outage: {{treatment: escalate, authority: office, deadline: 5s}}
  history:
    match: GET /history/{{intent}}
    outage: {{treatment: evaluate_locally, max_policy_age: 2s, minimum_policy_revision: {minimum}}}
  pay:
    match: POST /pay/{{intent}}
    execution: {{once: true, reconcile: "unix:{upstream}:/executions/{{execution_id}}"}}
  plain:
    match: POST /plain/{{intent}}
authorities:
  office:
    members: {{subjects: [officer, user-1, user-2]}}
    checklist: {{one: One., two: Two.}}
)";

/// The same two versions, as the checker is told them.
constexpr std::string_view rules_for_checker =
    R"("v{version}":{{)"
    R"("export":{{"treatment":"{export}","once":true}},"access":{{"treatment":"escalate","authority":"office"}},)"
    R"("history":{{"treatment":"evaluate_locally","max_policy_age":2,"minimum_policy_revision":{minimum}}},)"
    R"("pay":{{"treatment":"reject","once":true}},"plain":{{"treatment":"reject"}}}})";

decision::Settings completed(decision::Settings settings, const std::filesystem::path& folder) {
  settings = placed_in(folder, std::move(settings));
  settings.upstream.timeouts.response = response_timeout;
  settings.pdp.health.interval = 1s;
  settings.pdp.attempt_timeout = attempt_timeout;
  settings.pdp.total_timeout = 2 * attempt_timeout + 100ms;
  settings.pdp.breaker.minimum_calls = 3;
  settings.pdp.breaker.window = 3s;
  settings.pdp.breaker.open_for = 700ms;
  settings.store.timeout = 400ms;
  settings.store.lease = lease;
  settings.store.recovery_rate = 20;
  return settings;
}

class Story {
 public:
  Story(const decision::Settings& settings, const std::filesystem::path& folder)
      : settings_(completed(settings, folder)),
        folder_(folder),
        surroundings_(folder, history_),
        people_(folder, history_, surroundings_) {}

  void tell() {
    write_rules();
    restart_if_gone();
    machine_.odds_of_store_fault = machine_.one_in(2) ? 0 : 10 + machine_.below(40);
    surroundings_.odds_of_stray_failure = pdp_is_well_ || machine_.one_in(2) ? 0 : 6;
    machine_.world.loop.post([this] {
      surroundings_.start();
      const int total = intents + (pdp_is_well_ || machine_.one_in(4) ? saboteurs_intents : 0);
      for (int intent = 0; intent < total; ++intent) {
        std::string user = intent < intents ? fmt::format("user-{}", machine_.below(users))
                                            : std::string(saboteur);
        net::spawn(people_.pursue(intent, std::move(user), length_of_trouble / 2));
      }
    });
    for (const Instant end = machine_.now + length_of_trouble; machine_.now < end;) {
      if (!pdp_is_well_) trouble_the_pdp();
      trouble_the_proxy();
      go_on(machine_.up_to(1s));
    }
    heal();
  }

  [[nodiscard]] std::string history(std::uint64_t seed) {
    for (const double crash : machine_.crashes) {
      // A read is recorded only with its response, for which it can have waited this long.
      const std::chrono::duration<double> longest_wait = response_timeout + 3s;
      history_.gaps.push_back(
          fmt::format(R"({{"from":{},"to":{}}})", crash - longest_wait.count(), crash));
    }
    json::Writer faults;
    faults.begin_object();
    for (const auto& [fault, count] : machine_.faults) faults.key(fault).number(count);
    using fmt::arg;
    using fmt::join;
    return fmt::format(
        R"({{"name":"seed {}","faults":{},"clock_stepped":{},"pdp_was_well":{},"rules":{{{},{}}},"gaps":[{}],"callers":[{}],"pdp":[{}],"upstream":[{}],"evidence":[{}]}})",
        seed, faults.end_object().view(), machine_.faults.contains("clock step"), pdp_is_well_,
        fmt::format(rules_for_checker, arg("version", 1), arg("export", "defer"),
                    arg("minimum", 41)),
        fmt::format(rules_for_checker, arg("version", 2), arg("export", "reject"),
                    arg("minimum", 42)),
        join(history_.gaps, ","), join(history_.callers, ","), join(history_.pdp, ","),
        join(history_.upstream, ","), join(machine_.evidence, ","));
  }

 private:
  void write_rules() const {
    using fmt::arg;
    std::ofstream(folder_ / "rules.yaml") << fmt::format(
        rules_file, arg("version", rules_version_), arg("minimum", 40 + rules_version_),
        arg("upstream", (folder_ / "upstream").string()),
        arg("export", rules_version_ == 1 ? "{treatment: defer, max_deferral: 4s}" : "{}"));
  }

  void go_on(Duration length) {
    if (syncs_) confirmed_ = machine_.now;
    if (replica_) replica_->set_snapshot(surroundings_.snapshot_revision, confirmed_);
    machine_.run_for(length);
    restart_if_gone();
  }

  void restart_if_gone() {
    if (process_ && !process_->loop.finishing()) return;
    const std::uint64_t odds = std::exchange(machine_.odds_of_store_fault, 0);
    machine_.as_proxy([this] { replica_.reset(); });
    process_ = std::make_unique<Process>();
    machine_.proxy = process_.get();
    machine_.as_proxy([this] { replica_ = std::make_unique<Replica>(settings_, folder_); });
    machine_.odds_of_store_fault = odds;
  }

  /// Connections to it are refused until `length` has passed.
  void take_away(const std::string& server, Duration length) {
    std::error_code already_away;
    std::filesystem::rename(folder_ / server, folder_ / (server + ".away"), already_away);
    if (already_away) return;
    machine_.note(server + " down");
    after(length, [this, server] {
      std::filesystem::rename(folder_ / (server + ".away"), folder_ / server);
    });
  }

  void after(Duration delay, std::function<void()> chore) {
    machine_.world.chores.emplace(machine_.now + delay, std::move(chore));
  }

  void trouble_the_pdp() {
    using Health = Surroundings::Health;
    if (machine_.one_in(3)) return;
    surroundings_.pdp_health = machine_.one_in(3) ? Health::well : Surroundings::any_health();
    if (surroundings_.pdp_health == Health::hangs_up) take_away("pdp", machine_.up_to(1s));
    if (machine_.one_in(8))
      surroundings_.revoked.insert(fmt::format("user-{}", machine_.below(users)));
    if (machine_.one_in(4)) syncs_ = !syncs_;
  }

  void trouble_the_proxy() {
    const Duration length = machine_.up_to(2 * lease);
    switch (machine_.below(16)) {
      case 0:
      case 1: machine_.steps_until_crash = 1 + static_cast<int>(machine_.below(40)); break;
      case 2:
        // To a process that was paused, every answer looks late, and so does the probe's.
        if (pdp_is_well_) break;
        machine_.note("pause");
        process_->paused_until = machine_.now + length;
        surroundings_.disturbed_until =
            std::max(surroundings_.disturbed_until, process_->paused_until + 2 * attempt_timeout);
        break;
      case 3: stop_gracefully(); break;
      case 4:
        machine_.note("clock step");
        machine_.wall_clock_step += machine_.one_in(2) ? -1h : Duration(length);
        break;
      case 5:
        machine_.note("reload");
        rules_version_ = 3 - rules_version_;
        write_rules();
        replica_->reload();
        break;
      case 6:
        machine_.note("store down");
        machine_.store_is_down = true;
        after(length, [this] { machine_.store_is_down = false; });
        break;
      case 7: block_sink(length); break;
      case 8: take_away("upstream", length); break;
      default: break;
    }
  }

  void stop_gracefully() {
    if (machine_.now < process_->paused_until) return;
    machine_.note("stop");
    surroundings_.disturbed_until =
        std::max(surroundings_.disturbed_until, machine_.now + 2 * attempt_timeout);
    replica_->stop_taking_turns();
    process_->loop.finish();
  }

  void block_sink(Duration length) {
    machine_.note("sink stuck");
    machine_.sink_is_stuck = true;
    after(length, [this] { machine_.sink_is_stuck = false; });
    const double end = machine_.seconds() + std::chrono::duration<double>(length + 3s).count();
    history_.gaps.push_back(
        fmt::format(R"({{"from":{},"to":{},"refusals_only":true}})", machine_.seconds(), end));
  }

  void heal() {
    machine_.steps_until_crash = 0;
    machine_.odds_of_store_fault = surroundings_.odds_of_stray_failure = 0;
    surroundings_.pdp_health = Surroundings::Health::well;
    syncs_ = true;
    const Instant give_up = machine_.now + 1min;
    for (bool is_quiet = false; !is_quiet;) {
      if (machine_.now > give_up)
        throw std::runtime_error("requests still wait a minute after everything was healed");
      is_quiet = people_.are_idle() && machine_.world.chores.empty() &&
                 machine_.now >= process_->paused_until;
      go_on(500ms);
      is_quiet = is_quiet && replica_->has_settled();
    }
    // Evidence that a failed commit left in the outbox is adopted after one lease.
    go_on(lease + 500ms);
    machine_.world.loop.post([this] { net::spawn(people_.look_at_last()); });
    for (go_on(100ms); !people_.are_idle();) go_on(100ms);
    // A read whose caller gave up is still recorded only with its response.
    const Instant last_response = std::max(machine_.now, surroundings_.upstream_busy_until);
    go_on(std::chrono::ceil<Duration>(last_response - machine_.now) + 100ms);
  }

  Machine& machine_ = Machine::get();
  decision::Settings settings_;
  std::filesystem::path folder_;
  History history_;
  Surroundings surroundings_;
  People people_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<Replica> replica_;
  /// From start to end, so that any sign of an outage is false.
  bool pdp_is_well_ = machine_.one_in(6);
  int rules_version_ = 1;
  bool syncs_ = true;
  Instant confirmed_;
};

}  // namespace

std::string tell_story(std::uint64_t seed, const decision::Settings& settings,
                       const std::filesystem::path& folder) {
  Machine::get().seed(seed);
  // Its tasks are still waiting when the history is complete, so it is never destroyed.
  static auto* const story = new Story(settings, folder);
  story->tell();
  return story->history(seed);
}

}  // namespace holdfast::simulation
