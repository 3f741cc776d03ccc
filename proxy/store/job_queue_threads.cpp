// When a queue's batches run. The simulation links its own version of this file.
#include "proxy/store/job_queue.hpp"

namespace holdfast::store {

JobQueue::~JobQueue() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void JobQueue::announce_work() {
  std::call_once(started_, [this] {
    while (threads_.size() < thread_count_) threads_.emplace_back([this] { serve(); });
  });
  // All, since one may be resting.
  changed_.notify_all();
}

void JobQueue::serve() {
  const Duration longest_rest = std::min(Duration(500), connector_.settings.timeout / 4);
  Duration rest{0};
  std::unique_ptr<Database> database;
  std::unique_lock lock(mutex_);
  const auto has_news = [&] { return stopping_ || !queue_.empty(); };
  while (!stopping_ || !queue_.empty() || !parked_.empty()) {
    if (parked_.empty()) {
      changed_.wait(lock, has_news);
    } else {
      changed_.wait_for(lock, parked_retry_interval, has_news);
    }
    Batch batch = take_batch();
    lock.unlock();
    if (batch.empty()) {
      lock.lock();
      continue;
    }
    const bool was_usable = run_batch(batch, database);
    batch.clear();
    lock.lock();
    // Each failure costs the database a new connection.
    rest = was_usable ? Duration(0) : std::min(2 * rest + Duration(10), longest_rest);
    if (!was_usable) changed_.wait_for(lock, rest, [&] { return stopping_; });
  }
}

}  // namespace holdfast::store
