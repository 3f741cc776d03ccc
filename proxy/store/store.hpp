#pragma once

#include <atomic>
#include <set>
#include <variant>

#include "proxy/store/claims.hpp"
#include "proxy/store/lane.hpp"
#include "proxy/store/reviews.hpp"
#include "proxy/store/upkeep.hpp"

namespace holdfast::store {

/// A value that has committed, or why there is none.
template <class T>
using Stored = std::variant<T, rules::CannotDetermine>;

/// The durable store, for tasks on any loop. No call blocks its loop or outlasts `store.timeout`.
/// The functions that these call, of the same names, say what each does.
class Store {
 public:
  /// Keeps a claim's lease renewed for as long as it lives.
  class Hold {
   public:
    Hold(Store& store, Claim claim);
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

   private:
    Store& store_;
    Claim claim_;
  };

  /// Opens the database now if it is `needed` or exists, and otherwise on first use. Throws
  /// BadFile if it is refused. One that is merely down is tried again for each job.
  Store(Connector& connector, evidence::Sink& sink, bool needed);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  [[nodiscard]] const Settings& settings() const { return connector_.settings; }

  /// Until then it holds nothing, and needs no upkeep.
  [[nodiscard]] bool in_use() const { return in_use_; }
  [[nodiscard]] std::uint64_t failures() const { return writer_.failures() + readers_.failures(); }

  template <class T>
  using Reply = io::Task<Stored<T>>;

  Reply<Admitted> admit(Admission admission, io::Waiter& waiter);
  Reply<std::optional<Record>> find(std::string id, io::Waiter& waiter);
  Reply<std::optional<Record>> find_earlier(std::string repeat_key, io::Waiter& waiter);
  Reply<Contents> with_contents(Record record, io::Waiter& waiter);

  /// A denial is final, so if storing one fails, it goes on being tried in the background.
  Reply<Changed> dismiss(Dismissal dismissal, io::Waiter& waiter);
  Reply<Changed> resolve(Resolution resolution, io::Waiter& waiter);

  Reply<Turn> take_turn(io::Waiter& waiter);
  Reply<bool> back_off(std::string id, Setback setback, io::Waiter& waiter);
  Reply<Claimed> claim(Claim claim, std::string evidence, io::Waiter& waiter);
  Reply<std::optional<Contents>> take_indeterminate(io::Waiter& waiter);

  /// If this fails, it goes on being tried in the background.
  Reply<std::optional<rules::RequestState>> end(Ending ending, io::Waiter& waiter);

  /// The same, without waiting.
  void end_later(Ending ending);

  /// Renews every claim that is held.
  io::Task<> renew_leases(io::Waiter& waiter);

  Reply<bool> keep_for_review(Review review, io::Waiter& waiter);
  Reply<ReviewTurn> take_review(io::Waiter& waiter);
  Reply<bool> close_review(ReviewOutcome outcome, io::Waiter& waiter);

  Reply<Overview> survey(io::Waiter& waiter);

  /// Also moves evidence along.
  Reply<bool> sweep(io::Waiter& waiter);
  [[nodiscard]] bool has_receipts_pending() const { return courier_.has_receipts_pending(); }

  Reply<std::vector<outbox::Message>> take_notifications(std::int64_t most, Duration lease,
                                                         io::Waiter& waiter);

  /// Removes each message, or with a delay puts it back.
  Reply<bool> settle_notifications(
      std::vector<std::pair<outbox::Message, std::optional<Duration>>> settled, io::Waiter& waiter);

 private:
  template <class Work>
  auto on(Lane& lane, Work work, io::Waiter& waiter, bool persistent = false)
      -> Reply<std::invoke_result_t<Work, Transaction&>>;

  Connector& connector_;
  std::atomic<bool> in_use_ = false;
  std::mutex mutex_;
  std::set<Claim> held_;
  std::set<std::string> denying_;
  Courier courier_;
  Lane writer_;
  Lane readers_;
};

}  // namespace holdfast::store
