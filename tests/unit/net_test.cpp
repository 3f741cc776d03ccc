#include <gmock/gmock.h>

#include "proxy/net/acceptor.hpp"
#include "proxy/net/blocking.hpp"
#include "proxy/net/stream.hpp"

namespace holdfast::net {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

bool contains(const char* network, const char* ip) {
  return Network::parse(network).contains(parse_ip(ip));
}

TEST(Network, ContainsExactlyItsRange) {
  EXPECT_TRUE(contains("172.16.0.0/12", "172.31.255.255"));
  EXPECT_FALSE(contains("172.16.0.0/12", "172.32.0.0"));
  EXPECT_TRUE(contains("10.0.0.0/8", "::ffff:10.1.2.3"));
  EXPECT_TRUE(contains("fd00::/9", "fd7f::1"));
  EXPECT_FALSE(contains("fd00::/9", "fd80::1"));
  EXPECT_FALSE(contains("0.0.0.0/0", "::1"));
  EXPECT_FALSE(contains("::/0", "10.0.0.1"));
  EXPECT_FALSE(contains("127.0.0.1", "127.0.0.2"));
  EXPECT_FALSE(contains("unix", "127.0.0.1"));
  EXPECT_FALSE(Network::parse("0.0.0.0/0").contains(std::nullopt));
}

Task<> note_after(Duration delay, std::vector<Duration>& order) {
  Waiter waiter;
  co_await waiter.pause_until(support::now() + delay);
  order.push_back(delay);
}

Task<> sleep_in_three_tasks(std::vector<Duration>& order) {
  spawn(note_after(24h, order));
  spawn(note_after(0ms, order));
  co_await note_after(2ms, order);
}

TEST(Loop, DeadlinesPassInOrderAndFinishingEndsTheRestByTheirOwnPath) {
  std::vector<Duration> order;
  Loop().run_task(sleep_in_three_tasks(order));
  EXPECT_THAT(order, ElementsAre(0ms, 2ms, 24h));
}

Task<> await_other_thread(bool& was_woken, Waker& kept) {
  Waiter waiter;
  kept = waiter.waker();
  const std::jthread other(&Waker::wake, kept);
  was_woken = co_await waiter.until(Instant::max());
}

TEST(Waiter, IsWokenFromAnotherThreadAndItsWakerOutlivesItHarmlessly) {
  bool was_woken = false;
  Waker kept;
  Loop().run_task(await_other_thread(was_woken, kept));
  EXPECT_TRUE(was_woken);
  kept.wake();
}

Task<> throw_after_a_wait() {
  Waiter waiter;
  co_await waiter.until(support::now());
  throw std::runtime_error("broken on purpose");
}

Task<> outlive_a_failure(bool is_essential, std::vector<Duration>& order) {
  is_essential ? spawn_essential("the lease", throw_after_a_wait()) : spawn(throw_after_a_wait());
  co_await note_after(1ms, order);
}

TEST(Task, AnOrdinaryOneFailsAlone) {
  std::vector<Duration> order;
  Loop().run_task(outlive_a_failure(false, order));
  EXPECT_THAT(order, ElementsAre(1ms));
}

TEST(TaskDeathTest, AnEssentialOneEndsTheProcessAndSaysWhy) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  std::vector<Duration> order;
  EXPECT_EXIT(Loop().run_task(outlive_a_failure(true, order)), ::testing::ExitedWithCode(70),
              "internal error in the lease: broken on purpose");
}

TEST(Blocking, WorkRunsOnAnotherThreadAndItsExceptionComesBack) {
  asio::thread_pool pool(1);
  std::thread::id worker = std::this_thread::get_id();
  const auto work = [&] {
    worker = std::this_thread::get_id();
    throw std::range_error("from the pool");
  };
  EXPECT_THROW(Loop().run_task(run_on(pool, work)), std::range_error);
  EXPECT_NE(worker, std::this_thread::get_id());
}

/// An acceptor with room for one caller, and the connections that it has accepted.
class Connections : public ::testing::Test {
 public:
  Task<> connect(Stream& client, Waiter& waiter) {
    if (accepted.empty()) {
      acceptor_.start([this, waker = waiter.waker()](Accepted one) {
        accepted.push_back(std::move(one));
        waker.wake();
      });
    }
    const std::size_t before = accepted.size();
    EXPECT_FALSE(client.socket.open(acceptor_.address()));
    const Status status = co_await client.socket.connect(acceptor_.address(), Instant::max());
    EXPECT_EQ(status, Status::done);
    while (accepted.size() == before) co_await waiter.until(Instant::max());
  }

  Task<> connect_twice() {
    Waiter waiter;
    Stream first(waiter);
    Stream second(waiter);
    co_await connect(first, waiter);
    co_await connect(second, waiter);
  }

  /// Sends more than the kernel holds, and closes. Says how the other end saw that.
  Task<> send_and_close(bool resets, std::size_t& received, Status& ending) {
    Waiter waiter;
    auto client = std::make_unique<Stream>(waiter);
    co_await connect(*client, waiter);
    Stream server(waiter);
    server.socket.adopt(std::move(accepted[0].descriptor), accepted[0].peer);
    client->write(std::string(large, 'x'));
    if (resets) client->socket.reset_on_close();
    for (ending = Status::done; ending == Status::done || ending == Status::blocked;) {
      if (client && client->flush() == Status::done) client.reset();
      ending = server.fill();
      received += server.input.size();
      server.input.clear();
      if (ending == Status::blocked) co_await waiter.until(Instant::max());
    }
  }

  static constexpr std::size_t large = 16 * mebibyte;

 private:
  Acceptor acceptor_{listen_on(Address::parse_listen("127.0.0.1:0"), "a test"), 1, "full"};

 public:
  std::vector<Accepted> accepted;
};

TEST_F(Connections, OnePastTheLimitIsMarkedForRefusal) {
  Loop().run_task(connect_twice());
  ASSERT_EQ(accepted.size(), 2);
  EXPECT_FALSE(accepted[0].slot.is_over_limit());
  EXPECT_TRUE(accepted[1].slot.is_over_limit());
}

TEST_F(Connections, EveryByteArrivesBeforeACleanEnd) {
  std::size_t received = 0;
  Status ending{};
  Loop().run_task(send_and_close(false, received, ending));
  EXPECT_EQ(received, large);
  EXPECT_EQ(ending, Status::closed);
}

TEST_F(Connections, AResetIsNeverTakenForACleanEnd) {
  std::size_t received = 0;
  Status ending{};
  Loop().run_task(send_and_close(true, received, ending));
  EXPECT_EQ(ending, Status::failed);
}

}  // namespace
}  // namespace holdfast::net
