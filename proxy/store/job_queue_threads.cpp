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
  changed_.notify_one();
}

void JobQueue::serve() {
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
    if (!batch.empty()) run_with_retries(batch, database);
    batch.clear();
    lock.lock();
  }
}

}  // namespace holdfast::store
