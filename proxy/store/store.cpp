#include "proxy/store/store.hpp"

#include "proxy/io/files.hpp"
#include "proxy/io/log.hpp"

namespace holdfast::store {
namespace {

constexpr std::size_t readers = 2;

template <class T>
Store::Reply<T> await_job(Lane& lane, std::shared_ptr<Job> job, std::shared_ptr<T> result,
                          io::Waiter& waiter) {
  std::optional<rules::CannotDetermine> failure = co_await lane.run(job, waiter);
  if (failure) co_return Stored<T>(std::in_place_index<1>, std::move(*failure));
  co_return Stored<T>(std::in_place_index<0>, std::move(*result));
}

std::shared_ptr<Job> persistent_job(std::function<void(Transaction&)> work) {
  auto job = std::make_shared<Job>();
  job->work = std::move(work);
  job->persistent = true;
  return job;
}

}  // namespace

template <class Work>
auto Store::on(Lane& lane, Work work, io::Waiter& waiter, bool persistent)
    -> Reply<std::invoke_result_t<Work, Transaction&>> {
  in_use_ = true;
  auto result = std::make_shared<std::invoke_result_t<Work, Transaction&>>();
  auto job = std::make_shared<Job>();
  job->work = [result, work = std::move(work)](Transaction& transaction) {
    *result = work(transaction);
  };
  job->persistent = persistent;
  return await_job(lane, std::move(job), std::move(result), waiter);
}

Store::Hold::Hold(Store& store, Claim claim) : store_(store), claim_(std::move(claim)) {
  const std::scoped_lock lock(store_.mutex_);
  store_.held_.insert(claim_);
}

Store::Hold::~Hold() {
  const std::scoped_lock lock(store_.mutex_);
  store_.held_.erase(claim_);
}

Store::Store(Connector& connector, evidence::Sink& sink, bool needed)
    : connector_(connector),
      in_use_(needed || connector.may_hold_requests()),
      courier_(sink),
      writer_(connector, &courier_, 1),
      readers_(connector, nullptr, readers) {
  if (!in_use_) return;
  try {
    connector.connect(io::now() + settings().timeout);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::refused) {
      log::warning("the store is not available yet: {}", error.what());
    } else if (const auto& url_file = settings().postgres_url_file) {
      throw io::BadFile(*url_file,
                        fmt::format("names a database that cannot be used: {}", error.what()));
    } else {
      throw io::BadFile(settings().sqlite, fmt::format("cannot be used: {}", error.what()));
    }
  }
}

// One more commit clears delivered evidence away, so that the next start does not repeat it.
Store::~Store() {
  if (!courier_.has_receipts_pending()) return;
  courier_.await_receipts();
  writer_.submit(persistent_job([](Transaction& /*transaction*/) {}));
}

Store::Reply<Admitted> Store::admit(Admission admission, io::Waiter& waiter) {
  return on(
      writer_, [kept = std::move(admission)](Transaction& t) { return store::admit(t, kept); },
      waiter);
}

Store::Reply<std::optional<Record>> Store::find(std::string id, io::Waiter& waiter) {
  return on(readers_, [id = std::move(id)](Transaction& t) { return store::find(t, id); }, waiter);
}

Store::Reply<std::optional<Record>> Store::find_earlier(std::string repeat_key,
                                                        io::Waiter& waiter) {
  return on(
      readers_,
      [key = std::move(repeat_key)](Transaction& t) { return store::find_earlier(t, key); },
      waiter);
}

Store::Reply<Contents> Store::with_contents(Record record, io::Waiter& waiter) {
  return on(
      readers_, [of = std::move(record)](Transaction& t) { return store::with_contents(t, of); },
      waiter);
}

Store::Reply<Changed> Store::dismiss(Dismissal dismissal, io::Waiter& waiter) {
  // Only one for each request is persistent, which bounds what an outage of the store piles up.
  std::shared_ptr<const std::string> insisting;
  if (dismissal.state == rules::RequestState::denied) {
    const std::scoped_lock lock(mutex_);
    if (const auto [entry, is_first] = denying_.insert(dismissal.id); is_first) {
      insisting.reset(&*entry, [this](const std::string* id) {
        const std::scoped_lock again(mutex_);
        denying_.erase(denying_.find(*id));
      });
    }
  }
  auto work = [what = std::move(dismissal), insisting](Transaction& t) {
    return store::dismiss(t, what);
  };
  return on(writer_, std::move(work), waiter, insisting != nullptr);
}

Store::Reply<Changed> Store::resolve(Resolution resolution, io::Waiter& waiter) {
  return on(
      writer_, [what = std::move(resolution)](Transaction& t) { return store::resolve(t, what); },
      waiter);
}

Store::Reply<Turn> Store::take_turn(io::Waiter& waiter) {
  return on(writer_, store::take_turn, waiter);
}

Store::Reply<bool> Store::back_off(std::string id, Setback setback, io::Waiter& waiter) {
  auto work = [id = std::move(id), setback](Transaction& t) {
    store::back_off(t, id, setback);
    return true;
  };
  return on(writer_, std::move(work), waiter);
}

Store::Reply<Claimed> Store::claim(Claim claim, std::string evidence, io::Waiter& waiter) {
  auto work = [wanted = std::move(claim), record = std::move(evidence)](Transaction& t) {
    return store::claim(t, wanted, record);
  };
  return on(writer_, std::move(work), waiter);
}

Store::Reply<std::optional<Contents>> Store::take_indeterminate(io::Waiter& waiter) {
  return on(writer_, store::take_indeterminate, waiter);
}

Store::Reply<std::optional<rules::RequestState>> Store::end(Ending ending, io::Waiter& waiter) {
  return on(
      writer_, [how = std::move(ending)](Transaction& t) { return store::end(t, how); }, waiter,
      true);
}

void Store::end_later(Ending ending) {
  writer_.submit(persistent_job([how = std::move(ending)](Transaction& t) { store::end(t, how); }));
}

io::Task<> Store::renew_leases(io::Waiter& waiter) {
  const auto job = std::make_shared<Job>();
  {
    const std::scoped_lock lock(mutex_);
    if (held_.empty()) co_return;
    job->work = [claims = held_](Transaction& t) {
      for (const Claim& claim : claims) renew(t, claim);
    };
  }
  co_await writer_.run(job, waiter);
}

Store::Reply<bool> Store::keep_for_review(Review review, io::Waiter& waiter) {
  return on(
      writer_,
      [kept = std::move(review)](Transaction& t) { return store::keep_for_review(t, kept); },
      waiter);
}

Store::Reply<ReviewTurn> Store::take_review(io::Waiter& waiter) {
  return on(writer_, store::take_review, waiter);
}

Store::Reply<bool> Store::close_review(ReviewOutcome outcome, io::Waiter& waiter) {
  return on(
      writer_, [how = std::move(outcome)](Transaction& t) { return store::close_review(t, how); },
      waiter);
}

Store::Reply<Overview> Store::survey(io::Waiter& waiter) {
  return on(readers_, store::survey, waiter);
}

Store::Reply<bool> Store::sweep(io::Waiter& waiter) {
  auto work = [this](Transaction& t) {
    const bool more_strays = courier_.adopt_strays(t);
    return store::sweep(t) || more_strays;
  };
  return on(writer_, work, waiter);
}

Store::Reply<std::vector<outbox::Message>> Store::take_notifications(std::int64_t most,
                                                                     Duration lease,
                                                                     io::Waiter& waiter) {
  return on(
      writer_, [=](Transaction& t) { return outbox::take(t, outbox::notification, most, lease); },
      waiter);
}

Store::Reply<bool> Store::settle_notifications(
    std::vector<std::pair<outbox::Message, std::optional<Duration>>> settled, io::Waiter& waiter) {
  auto work = [messages = std::move(settled)](Transaction& t) {
    for (const auto& [message, delay] : messages) {
      if (delay) {
        outbox::postpone(t, message, *delay);
      } else {
        outbox::remove(t, message.id);
      }
    }
    return true;
  };
  return on(writer_, std::move(work), waiter);
}

}  // namespace holdfast::store
