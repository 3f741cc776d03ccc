#include "proxy/store/job_queue.hpp"

#include "formats/text.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::store {
namespace {

using rules::CannotDetermine;
using Kind = Error::Kind;
using Stage = Job::Stage;
namespace cause = rules::cause;

constexpr std::size_t largest_batch = 128;
constexpr int most_tries = 5;

CannotDetermine failure_named(std::string_view cause, std::string_view detail) {
  return {cause, rules::Fault::not_the_pdps_health, text::printable(detail)};
}

bool is_retried(Kind kind, bool connection_was_idle) {
  return kind == Kind::conflict || kind == Kind::uncertain ||
         (kind == Kind::disconnected && connection_was_idle);
}

CannotDetermine too_slow(Stage stage) {
  return failure_named(
      stage == Stage::committing ? cause::store_indeterminate : cause::store_unavailable,
      "the store did not answer within store.timeout");
}

}  // namespace

void JobQueue::submit(std::shared_ptr<Job> job) {
  {
    const std::scoped_lock lock(mutex_);
    // Keeps the queue bounded by the tasks that wait, even if a thread is stuck in the kernel.
    while (!queue_.empty() && queue_.front()->stage == Stage::abandoned) queue_.pop_front();
    queue_.push_back(std::move(job));
  }
  announce_work();
}

net::Task<std::optional<CannotDetermine>> JobQueue::run(std::shared_ptr<Job> job,
                                                        net::Waiter& waiter) {
  const Instant deadline = job->deadline = support::now() + connector_.settings.timeout;
  job->waker = waiter.waker();
  submit(job);
  for (;;) {
    const bool in_time = co_await waiter.until(deadline);
    const std::scoped_lock lock(mutex_);
    const bool has_ended = job->stage == Stage::finished || job->failure;
    if (in_time && !has_ended) continue;
    job->waker = net::Waker();
    if (has_ended) co_return job->failure;
    const CannotDetermine failure = too_slow(job->stage);
    if (job->stage == Stage::waiting && !job->persistent) job->stage = Stage::abandoned;
    co_return failure;
  }
}

JobQueue::Batch JobQueue::take_batch() {
  const Duration timeout = connector_.settings.timeout;
  Batch batch = std::exchange(parked_, {});
  while (!queue_.empty() && batch.size() < (outbox_ != nullptr ? largest_batch : 1)) {
    std::shared_ptr<Job> job = std::move(queue_.front());
    queue_.pop_front();
    // A job that ran out of time inside a batch would cost the others their work.
    if (job->persistent ||
        (job->stage == Stage::waiting && job->deadline - support::now() > timeout / 4)) {
      batch.push_back(std::move(job));
    } else {
      job->failure = too_slow(job->stage);
      job->waker.wake();
    }
  }
  return batch;
}

void JobQueue::run_with_retries(Batch& batch, std::unique_ptr<Database>& database) {
  const Instant deadline = support::now() + connector_.settings.timeout;
  bool uncertain = false;
  for (int tries = 1;; ++tries) {
    const bool was_idle = database != nullptr;
    const std::optional<Error> error = try_once(batch, database, deadline, uncertain);
    if (!error) break;
    database.reset();
    uncertain = uncertain || error->kind() == Kind::uncertain;
    if (!uncertain) set_stage(batch, Stage::waiting);
    if (is_retried(error->kind(), was_idle) && tries < most_tries && support::now() < deadline)
      continue;

    short_of_space_ = error->kind() == Kind::full;
    ++failures_;
    if (!failing_.exchange(true)) log::error("the store is failing: {}", error->what());
    const std::string_view definite =
        short_of_space_ ? cause::store_full : cause::store_unavailable;
    finish(batch, failure_named(uncertain ? cause::store_indeterminate : definite, error->what()));
    return;
  }
  short_of_space_ = false;
  if (failing_.exchange(false)) log::info("the store is working again");
  finish(batch, std::nullopt);
}

std::optional<Error> JobQueue::try_once(Batch& batch, std::unique_ptr<Database>& database,
                                        Instant deadline, bool is_rerun) {
  try {
    if (!database) database = connector_.connect(deadline);
    database->set_deadline(deadline);
    while (!batch.empty() && !attempt(batch, *database, is_rerun)) database->query("ROLLBACK", {});
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(Kind::unavailable, fmt::format("internal error: {}", error.what()));
  }
}

// False if a job was abandoned meanwhile. Its caller has been told that nothing was kept, so the
// transaction must not commit.
bool JobQueue::attempt(Batch& batch, Database& database, bool is_rerun) {
  using Mode = Transaction::Mode;
  const std::shared_ptr<const Keyring> keyring = connector_.keyring();
  Transaction transaction(outbox_ != nullptr ? Mode::write : Mode::read, database,
                          connector_.settings, *keyring);
  transaction.is_rerun = is_rerun;
  transaction.is_short_of_space = short_of_space_;
  if (outbox_ != nullptr) outbox_->before_work();
  for (const std::shared_ptr<Job>& job : batch) job->work(transaction);
  if (outbox_ == nullptr) return true;

  outbox_->before_commit(transaction);
  transaction.finish();
  if (!begin_committing(batch)) return false;
  database.commit();
  outbox_->after_commit();
  return true;
}

bool JobQueue::begin_committing(Batch& batch) {
  const std::scoped_lock lock(mutex_);
  if (std::erase_if(batch, [](const auto& job) { return job->stage == Stage::abandoned; }) > 0)
    return false;
  for (const std::shared_ptr<Job>& job : batch) job->stage = Stage::committing;
  return true;
}

void JobQueue::set_stage(const Batch& batch, Stage stage) {
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Job>& job : batch) {
    if (job->stage != Stage::abandoned) job->stage = stage;
  }
}

void JobQueue::finish(const Batch& batch, const std::optional<CannotDetermine>& failure) {
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Job>& job : batch) {
    job->failure = failure;
    if (failure && job->persistent && !stopping_) {
      parked_.push_back(job);
    } else {
      job->stage = Stage::finished;
    }
    std::exchange(job->waker, {}).wake();
  }
}

}  // namespace holdfast::store
