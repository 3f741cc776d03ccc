#include "proxy/snapshot/snapshot_sync.hpp"

#include "proxy/http1/pool.hpp"

#include "proxy/support/digest.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::snapshot {
namespace {

using namespace std::chrono_literals;

constexpr auto look_interval = 100ms;
constexpr auto fetch_timeout = 30s;
constexpr auto launch_timeout = 60s;
constexpr auto first_retry = 1s;

bool is_finishing() {
  return net::Loop::current().finishing();
}

/// Whether OPA is up and says that it serves this revision.
bool serves(const http::Fetched& fetched, std::int64_t revision) {
  const auto* reply = std::get_if<http::Reply>(&fetched);
  if (reply == nullptr) return false;
  const json::Value answer = json::parse_or_absent(reply->body);
  const std::vector<json::Value>& bundles = answer["provenance"]["bundles"].children;
  return bundles.size() == 1 && bundles.front()["revision"].text == std::to_string(revision);
}

}  // namespace

SnapshotSync::SnapshotSync(Snapshots& snapshots, std::function<bool()> is_needed)
    : snapshots_(snapshots),
      is_needed_(std::move(is_needed)),
      client_(http1::make_pool(snapshots.server)) {
  has_restored_ = !is_needed_();
  if (has_restored_) return;
  if (find_opa().empty())
    throw std::runtime_error("evaluate_locally needs the opa program on PATH");
  open_directory();
}

SnapshotSync::~SnapshotSync() {
  snapshots_.active.set(nullptr);
  if (directory_) remember();
}

void SnapshotSync::start() {
  net::spawn_essential("snapshot sync", sync_regularly());
  net::spawn_essential("the local evaluator's supervisor", supervise());
}

void SnapshotSync::open_directory() {
  BundleDirectory directory(snapshots_.settings.directory);
  memory_ = directory.recall();
  if (memory_.age) confirmed_ = support::now() - *memory_.age;
  directory_.emplace(std::move(directory));
}

net::Task<> SnapshotSync::sync_regularly() {
  net::Waiter waiter;
  for (Instant next_sync; !is_finishing();) {
    if (!is_needed_()) {
      publish(nullptr);
      next_sync = Instant();
    } else if (support::now() >= next_sync) {
      const Instant started = support::now();
      try {
        if (!directory_) open_directory();
        if (!opa_) co_await restore(waiter);
        has_restored_ = true;
        co_await sync(waiter);
      } catch (const std::runtime_error& error) {
        ++sync_failures_;
        complain("the snapshot was not renewed", error.what());
      }
      if (directory_) remember();
      next_sync = started + (opa_ ? snapshots_.settings.interval
                                  : std::min<Duration>(snapshots_.settings.interval, 5s));
    }
    co_await waiter.pause_until(support::now() + look_interval);
  }
}

// A restart verifies the stored bundle again, and renews nothing.
net::Task<> SnapshotSync::restore(net::Waiter& waiter) {
  if (memory_.digest.empty() || !directory_) co_return;
  try {
    const std::uint64_t keys_version = snapshots_.keys->version();
    const Bundle bundle = Bundle::verify(directory_->bundle(memory_.digest),
                                         *snapshots_.keys->get(), snapshots_.settings.algorithm);
    if (bundle.digest != memory_.digest || bundle.revision != memory_.revision)
      throw Refused("it is not the one that was stored");
    const std::string packed = pack(bundle.files);
    std::shared_ptr<OpaProcess> opa = co_await launch(packed, bundle.revision, waiter);
    packed_ = packed;
    signed_at_ = bundle.signed_at;
    keys_version_ = keys_version;
    publish(std::move(opa));
    log::info("restored snapshot {}", bundle.revision);
  } catch (const std::runtime_error& error) {
    log::error("the stored snapshot is refused: {}", error.what());
  }
}

net::Task<> SnapshotSync::sync(net::Waiter& waiter) {
  const Instant asked = support::now();
  const Instant deadline = asked + fetch_timeout;
  const http::Call call{"GET",
                        snapshots_.server.url.target,
                        {{"Accept", "*/*"}, {"Cache-Control", "no-cache"}},
                        "",
                        largest_archive};
  const http::Fetched fetched = co_await client_.fetch(call, waiter, deadline);
  if (const auto* failure = std::get_if<http::Failure>(&fetched))
    throw Refused("it cannot be fetched: " + failure->detail);
  const auto& reply = std::get<http::Reply>(fetched);
  if (reply.head.status != 200)
    throw Refused(fmt::format("its server answered {}", reply.head.status));

  const std::uint64_t keys_version = snapshots_.keys->version();
  if (opa_ && keys_version == keys_version_ &&
      "sha256:" + support::sha256(reply.body) == memory_.digest) {
    check_signed_age(signed_at_);
    co_return confirm(asked);
  }
  const Bundle bundle =
      Bundle::verify(reply.body, *snapshots_.keys->get(), snapshots_.settings.algorithm);
  check_order(bundle);
  check_signed_age(bundle.signed_at);
  const std::string packed = pack(bundle.files);
  // The new evaluator is answering before the old one is let go, so there is no gap.
  std::shared_ptr<OpaProcess> opa = co_await launch(packed, bundle.revision, waiter);
  if (!directory_) co_return;
  directory_->store_bundle(bundle.digest, reply.body);
  memory_.revision = bundle.revision;
  memory_.content = bundle.content;
  memory_.digest = bundle.digest;
  packed_ = packed;
  signed_at_ = bundle.signed_at;
  keys_version_ = keys_version;
  publish(std::move(opa));
  log::info("snapshot {} is active", bundle.revision);
  confirm(asked);
}

void SnapshotSync::check_order(const Bundle& bundle) const {
  if (bundle.revision < memory_.revision) {
    throw Refused(
        fmt::format("revision {} is a rollback from {}", bundle.revision, memory_.revision));
  }
  if (bundle.revision == memory_.revision && bundle.content != memory_.content) {
    throw Refused(
        fmt::format("revision {} was accepted earlier with other contents", bundle.revision));
  }
}

// A signature does not prove freshness: a stuck mirror could confirm an old bundle for ever.
void SnapshotSync::check_signed_age(std::optional<WallTime> signed_at) const {
  const std::optional<Duration> limit = snapshots_.settings.max_signed_age;
  if (!limit) return;
  if (!signed_at)
    throw Refused("snapshot.max_signed_age is set, and it does not say when it was signed");
  if (std::chrono::abs(support::wall_time() - *signed_at) > *limit) {
    throw Refused("it was not signed within snapshot.max_signed_age of now");
  }
}

void SnapshotSync::confirm(Instant asked) {
  memory_.pdp_revision = snapshots_.take_witnessed().value_or(memory_.pdp_revision);
  if (memory_.pdp_revision > memory_.revision) {
    throw Refused(fmt::format("it is revision {}, and the PDP answers with {}", memory_.revision,
                              memory_.pdp_revision));
  }
  confirmed_ = asked;
  publish(opa_);
  if (!std::exchange(last_complaint_, {}).empty())
    log::info("snapshot {} is confirmed current", memory_.revision);
}

net::Task<std::shared_ptr<OpaProcess>> SnapshotSync::launch(const std::string& packed,
                                                            std::int64_t revision,
                                                            net::Waiter& waiter) {
  if (!directory_) throw Refused("its folder is not open");
  const std::string name = fmt::format("opa-{}", ++launches_);
  directory_->write(directory_->run_folder() / (name + ".tar.gz"), packed);
  auto opa = std::make_shared<OpaProcess>(directory_->run_folder(), name);
  http::Client client(http1::make_pool(opa->origin()));
  const http::Call call{"GET", "/v1/data/system/holdfast?provenance=true"};
  const Instant deadline = support::now() + launch_timeout;
  while (opa->is_running() && support::now() < deadline && !is_finishing()) {
    const http::Fetched fetched = co_await client.fetch(call, waiter, deadline);
    if (serves(fetched, revision)) co_return opa;
    co_await waiter.pause_until(support::now() + 10ms);
  }
  throw Refused("OPA cannot load it: " + opa->output());
}

net::Task<> SnapshotSync::supervise() {
  net::Waiter waiter;
  for (Instant next_restart; !is_finishing();) {
    std::erase_if(retiring_,
                  [](const std::shared_ptr<OpaProcess>& opa) { return opa.use_count() == 1; });
    if (const std::shared_ptr<OpaProcess> dead = opa_;
        dead && !dead->is_running() && support::now() >= next_restart) {
      log::warning("the local evaluator stopped, and is being restarted");
      next_restart = support::now() + first_retry;
      const std::string packed = packed_;
      try {
        std::shared_ptr<OpaProcess> opa = co_await launch(packed, memory_.revision, waiter);
        if (opa_ == dead) publish(std::move(opa));
      } catch (const std::runtime_error& error) {
        complain("the local evaluator was not restarted", error.what());
      }
    }
    co_await waiter.pause_until(support::now() + look_interval);
  }
}

void SnapshotSync::publish(std::shared_ptr<OpaProcess> opa) {
  if (!opa && !opa_) return;
  if (opa_ && opa_ != opa) retiring_.push_back(opa_);
  opa_ = std::move(opa);
  snapshots_.active.set(opa_ ? std::make_shared<Active>(Active{memory_.revision, memory_.digest,
                                                               confirmed_, opa_->origin(), opa_})
                             : nullptr);
}

void SnapshotSync::remember() {
  if (!directory_ || memory_.digest.empty()) return;
  memory_.pdp_revision = std::max(memory_.pdp_revision, snapshots_.last_witnessed());
  memory_.age.reset();
  if (confirmed_) memory_.age = std::chrono::ceil<Duration>(support::now() - *confirmed_);
  try {
    directory_->remember(memory_);
    directory_->remove_bundles_except(memory_.digest);
  } catch (const support::BadFile& bad) {
    complain("the snapshot's state was not saved", bad.what());
  }
}

void SnapshotSync::complain(std::string_view action, std::string_view reason) {
  const std::string complaint = fmt::format("{}: {}", action, reason);
  if (std::exchange(last_complaint_, complaint) != complaint) log::error("{}", complaint);
}

}  // namespace holdfast::snapshot
