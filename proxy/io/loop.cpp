#include "proxy/io/loop.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>

#include "proxy/io/loop_context.hpp"
#include "proxy/io/waiter.hpp"

namespace holdfast::io {
namespace {

thread_local Loop* running_loop = nullptr;

using Signals = boost::asio::basic_signal_set<Executor>;

void await_signal(Signals& signals, std::function<void(int)> handler) {
  signals.async_wait([&signals, handler = std::move(handler)](boost::system::error_code error,
                                                              int number) mutable {
    if (error || Loop::current().finishing()) return;
    handler(number);
    await_signal(signals, std::move(handler));
  });
}

Task<> run_then_finish(Task<> task, std::exception_ptr& error) {
  try {
    co_await task;
  } catch (...) {
    error = std::current_exception();
  }
  Loop::current().finish();
}

}  // namespace

Loop::Loop() : context_(std::make_unique<Context>()) {
  // Opens the reactor's descriptors now; later there may be none to spare.
  boost::asio::use_service<boost::asio::detail::reactor>(context_->asio).init_task();
  context_->asio.get_executor().on_work_started();
}

Loop::~Loop() = default;

Loop& Loop::current() {
  return *running_loop;
}

void Loop::run() {
  running_loop = this;
  context_->asio.run();
  running_loop = nullptr;
}

void Loop::run_task(Task<> task) {
  std::exception_ptr error;
  post([&] { spawn(run_then_finish(std::move(task), error)); });
  run();
  if (error) std::rethrow_exception(error);
}

void Loop::post(std::function<void()> work) {
  boost::asio::post(context_->asio, std::move(work));
}

void Loop::finish() {
  post([this] {
    if (std::exchange(context_->finishing, true)) return;
    wake_all();
    if (context_->stop_watching_signals) context_->stop_watching_signals();
    context_->asio.get_executor().on_work_finished();
  });
}

bool Loop::finishing() const {
  return context_->finishing;
}

void Loop::wake_all() {
  for (const Waiter* waiter : context_->waiters) waiter->waker().wake();
}

void Loop::on_signals(std::initializer_list<int> signals, std::function<void(int)> handler) {
  auto watched = std::make_shared<Signals>(context_->asio);
  for (const int number : signals) watched->add(number);
  await_signal(*watched, std::move(handler));
  context_->stop_watching_signals = [watched] { watched->cancel(); };
}

}  // namespace holdfast::io
