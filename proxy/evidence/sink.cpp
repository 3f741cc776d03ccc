#include "proxy/evidence/sink.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "formats/timestamp.hpp"
#include "proxy/evidence/chain.hpp"
#include "proxy/evidence/output.hpp"
#include "proxy/support/clock.hpp"
#include "proxy/support/instance.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::evidence {
namespace {

using namespace std::chrono_literals;

constexpr auto gathering_time = 20ms;
constexpr auto retry_interval = 100ms;
constexpr auto longest_flush_interval = 30s;
constexpr auto longest_final_flush = 2s;
/// A record's version, time and number, about.
constexpr std::size_t size_of_stamp = 48;
/// Half of the ten seconds that are promised.
constexpr auto checkpoint_interval = 5s;
/// A verifier keeps a digest of each record until its checkpoint comes.
constexpr std::int64_t most_unsigned = 10'000;
constexpr std::size_t largest_block = 64 * kibibyte;

}  // namespace

struct Sink::State {
  struct Share {
    std::size_t bytes = 0;
    bool has_exceeded = false;
  };
  using Shares = std::unordered_map<std::uint64_t, Share>;

  explicit State(const Settings& settings)
      : output(settings.file),
        limit(settings.buffer),
        block(std::min(largest_block, limit / 4)),
        instance_member(R"(","instance":)" + json::Writer().string(support::instance_name()).str() +
                        R"(,"service":)" + json::Writer().string(settings.service).str() +
                        (settings.is_shadow ? R"(,"shadow":true)" : "") + R"(,"seq":)"),
        key(settings.signing_key) {
    if (key) chain.emplace();
  }

  void write_until_closed() {
    std::string taken;
    std::unique_lock lock(mutex);
    for (bool is_last = false; !is_last;) {
      const auto has_work = [&] { return closing || !pending.empty(); };
      if (checkpoint_due) {
        changed.wait_until(lock, *checkpoint_due, has_work);
      } else {
        changed.wait(lock, has_work);
      }
      changed.wait_for(lock, gathering_time, [&] { return closing || pending.size() >= block; });
      is_last = closing;
      taken.swap(pending);
      taken_shares.swap(pending_shares);
      const std::uint64_t last = sequence;
      // Its number is taken now, so that it follows exactly the records that it signs.
      const std::uint64_t checkpoint = chain && (is_last || is_checkpoint_due()) ? ++sequence : 0;
      const std::string durable = std::exchange(pending_durable, {});
      lock.unlock();
      write_out(taken);
      if (!durable.empty()) flush_to_disk(durable);
      last_written = last;
      if (chain) sign(*chain, taken, checkpoint, is_last);
      buffered -= taken.size();
      taken.clear();
      if (taken.capacity() > 16 * largest_block) taken.shrink_to_fit();
      lock.lock();
      taken_shares.clear();
      changed.notify_all();
    }
    closed = true;
    changed.notify_all();
  }

  [[nodiscard]] bool is_checkpoint_due() const {
    return checkpoint_due && std::chrono::steady_clock::now() >= *checkpoint_due;
  }

  /// `checkpoint` is its `seq`, or 0 if none is to follow these lines.
  void sign(Chain& signing, std::string_view lines, std::uint64_t checkpoint, bool is_final) {
    signing.add(lines);
    const auto now = std::chrono::steady_clock::now();
    if (!checkpoint_due) checkpoint_due = now + checkpoint_interval;
    if (signing.unsigned_records() >= most_unsigned) checkpoint_due = now;
    if (checkpoint == 0) return;
    std::string stamp;
    append_stamp(stamp, support::wall_time(), checkpoint);
    write_out(signing.checkpoint(std::move(stamp), checkpoint, is_final, *key->get()));
    checkpoint_due.reset();
  }

  void append_stamp(std::string& out, WallTime time, std::uint64_t number) const {
    out += R"({"v":1,"time":")";
    formats::append_timestamp(out, time);
    text::append(out, instance_member, std::to_string(number), ",");
  }

  std::uint64_t append(std::string_view event, WallTime time, bool durably) {
    std::unique_lock lock(mutex);
    const std::uint64_t number = ++sequence;
    const std::size_t before = pending.size();
    append_stamp(pending, time, number);
    pending.append(event.substr(1)).push_back('\n');
    buffered += pending.size() - before;
    if (durably) pending_durable.append(pending, before);
    const bool writer_has_news = before == 0 || (before < block && pending.size() >= block);
    lock.unlock();
    if (writer_has_news) changed.notify_all();
    return number;
  }

  // Counting starts at half full, so that it costs nothing while the sink keeps up. A caller may
  // then add as much as is left, and one alone stops at three quarters.
  [[nodiscard]] bool is_counting() const { return buffered > limit / 2; }

  bool is_within_share(std::uint64_t caller) {
    const std::scoped_lock lock(mutex);
    std::size_t held = 0;
    for (const Shares* shares : {&pending_shares, &taken_shares}) {
      if (const auto found = shares->find(caller); found != shares->end())
        held += found->second.bytes;
    }
    return held + buffered < limit;
  }

  /// True once for each caller in each block, so that the evidence says who was refused.
  bool is_first_excess(std::uint64_t caller) {
    const std::scoped_lock lock(mutex);
    return !std::exchange(pending_shares[caller].has_exceeded, true);
  }

  void write_out(std::string_view lines) {
    while (!output.write(lines)) {
      const int error = errno;
      ++write_failures;
      if (!is_failing.exchange(true)) {
        log::error("cannot write evidence, and will keep trying: {}", support::error_text(error));
      }
      std::this_thread::sleep_for(retry_interval);
    }
    if (is_failing.exchange(false)) log::info("evidence is being written again");
  }

  /// Linux may drop the pages of a failed flush and let the next one pass, so `lines` go out again.
  void flush_to_disk(std::string_view lines) {
    Duration pause = retry_interval;
    while (!output.flush_to_disk()) {
      log::error("cannot flush evidence, and will write it again: {}", support::error_text(errno));
      ++write_failures;
      std::this_thread::sleep_for(pause);
      pause = std::min<Duration>(2 * pause, longest_flush_interval);
      write_out(lines);
      if (chain) chain->note_rewritten(lines);
    }
  }

  Output output;
  const std::size_t limit;
  const std::size_t block;
  const std::string instance_member;
  const support::Reloading<CheckpointKey> key;
  /// Only the writer uses these two.
  std::optional<Chain> chain;
  std::optional<std::chrono::steady_clock::time_point> checkpoint_due;

  std::mutex mutex;
  std::condition_variable changed;
  std::string pending;
  /// A copy of those pending lines that the store forgets once they count as written.
  std::string pending_durable;
  std::uint64_t sequence = 0;
  Shares pending_shares;
  Shares taken_shares;

  bool closing = false;
  bool closed = false;

  /// Both what is pending and what is being written.
  std::atomic<std::size_t> buffered = 0;
  std::atomic<std::uint64_t> last_written = 0;
  std::atomic<std::uint64_t> lost = 0;
  std::atomic<std::uint64_t> write_failures = 0;
  std::atomic<bool> is_failing = false;
};

Sink::Sink(const Settings& settings)
    : state_(std::make_shared<State>(settings)),
      writer_([state = state_] { state->write_until_closed(); }) {}

Sink::~Sink() {
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  state_->changed.notify_all();
  if (state_->changed.wait_for(lock, longest_final_flush, [&] { return state_->closed; })) {
    writer_.join();
  } else {
    log::error("the evidence sink is stuck; up to {} bytes are lost", state_->buffered.load());
    writer_.detach();
  }
}

bool Sink::has_room(Caller caller) const {
  return state_->buffered < state_->limit &&
         (!caller || !state_->is_counting() || state_->is_within_share(*caller));
}

void Sink::charge(Caller caller, std::size_t bytes) {
  if (!caller || !state_->is_counting()) return;
  const std::scoped_lock lock(state_->mutex);
  state_->pending_shares[*caller].bytes += bytes;
}

void Sink::write(std::string_view event, IfFull if_full, Caller caller) {
  if (if_full == IfFull::keep || has_room(caller) ||
      (caller && has_room() && state_->is_first_excess(*caller))) {
    charge(caller, event.size() + state_->instance_member.size() + size_of_stamp);
    state_->append(event, support::wall_time(), false);
    return;
  }
  const std::scoped_lock lock(state_->mutex);
  ++state_->sequence;
  ++state_->lost;
}

std::uint64_t Sink::write_durably(std::string_view event, WallTime time) {
  return state_->append(event, time, true);
}

std::uint64_t Sink::last_written() const {
  return state_->last_written;
}

void Sink::await_written(Duration longest) const {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, longest, [&] { return state_->buffered == 0; });
}

bool Sink::has_room_for_stored() const {
  return state_->buffered < state_->limit - (state_->limit / 8);
}

bool Sink::keeps_up() const {
  return state_->buffered < state_->limit / 4;
}

Sink::Health Sink::health() const {
  return {state_->lost, state_->write_failures, state_->buffered, state_->is_failing};
}

}  // namespace holdfast::evidence
