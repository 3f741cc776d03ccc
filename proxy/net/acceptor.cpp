#include "proxy/net/acceptor.hpp"

#include <sys/eventfd.h>

#include <array>

#include "proxy/net/socket.hpp"
#include "proxy/support/log.hpp"
#include "proxy/support/machine.hpp"

namespace holdfast::net {
namespace {

using namespace std::chrono_literals;

/// For the store, the snapshot, the probe and reloading.
constexpr std::size_t descriptors_for_later = 16;
constexpr std::size_t fewest_descriptors = 8;

support::Descriptor spare_descriptor() {
  return support::Descriptor(::eventfd(0, EFD_CLOEXEC));
}

/// The last resort. It costs nothing to hold, but a caller that is still sending may miss it.
void refuse_at_once(AsioSocket& socket, std::string_view refusal) {
  std::array<char, 16 * kibibyte> request{};
  ErrorCode error;
  socket.non_blocking(true, error);
  if (error) return;
  socket.read_some(asio::buffer(request), error);
  socket.write_some(asio::buffer(refusal), error);
  socket.shutdown(AsioSocket::shutdown_send, error);
}

}  // namespace

Acceptor::Acceptor(Listener listener, std::size_t connection_limit, std::string_view refusal,
                   std::size_t descriptor_percent)
    : listener_(std::move(listener)),
      refusal_(refusal),
      connections_(connection_limit),
      descriptor_percent_(descriptor_percent),
      spare_(spare_descriptor()) {}

void Acceptor::start(Deliver deliver) {
  spawn_essential("the acceptor", run(std::move(deliver)));
}

Task<> Acceptor::run(Deliver deliver) {
  constexpr int per_turn = 64;
  Waiter waiter;
  waker_ = waiter.waker();
  Listening listening(Loop::current().executor(), address().endpoint().protocol(),
                      listener_.descriptor.release());
  listening.non_blocking(true);
  // Without this, Asio blocks for the next caller when one has left before it was accepted.
  listening.set_option(asio::socket_base::enable_connection_aborted(true));
  // The lowest free number is about how many are in use.
  const std::size_t taken = std::max(spare_descriptor().get(), 0) + descriptors_for_later;
  for (bool last_turn = false; !last_turn;) {
    const std::size_t to_spare = std::max(support::descriptor_limit(), taken) - taken;
    connections_.set_descriptors(
        std::max(to_spare * descriptor_percent_ / 100, fewest_descriptors));
    // The last turn takes in those who have already connected.
    last_turn = stopping_ || Loop::current().finishing();
    Backlog backlog = Backlog::more;
    for (int left = last_turn ? SOMAXCONN : per_turn; left > 0 && backlog == Backlog::more;
         --left) {
      backlog = accept_one(listening, deliver);
    }
    if (last_turn) break;
    if (backlog != Backlog::stuck && !std::exchange(awaits_caller_, true)) {
      listening.async_wait(Listening::wait_read, [this](ErrorCode cancelled) {
        if (cancelled) return;
        awaits_caller_ = false;
        waker_.wake();
      });
    }
    const Instant deadline = backlog == Backlog::stuck ? support::now() + 2ms : Instant::max();
    co_await waiter.until(deadline);
  }
  listening.close();
  if (address().family() == AF_UNIX) ::unlink(address().socket_path().c_str());
  listening_ = false;
}

void Acceptor::stop() {
  stopping_ = true;
  waker_.wake();
}

Acceptor::Backlog Acceptor::accept_one(Listening& listening, const Deliver& deliver) {
  if (connections_.is_catching_up() && !stopping_) return Backlog::stuck;
  if (!spare_) spare_ = spare_descriptor();
  Address::Endpoint peer;
  ErrorCode error;
  AsioSocket socket = listening.accept(peer, error);
  if (error == asio::error::would_block) return Backlog::empty;
  if (error.value() == EMFILE || error.value() == ENFILE)
    return refuse_with_spare_descriptor(listening);
  if (error) return error == asio::error::connection_aborted ? Backlog::more : Backlog::stuck;

  const Address address(peer);
  std::optional<ConnectionTable::Slot> slot =
      connections_.add(socket.native_handle(), host_id(address.ip()));
  if (slot) {
    deliver({support::Descriptor(socket.release()), address, std::move(*slot)});
  } else {
    refuse_at_once(socket, refusal_);
  }
  return Backlog::more;
}

Acceptor::Backlog Acceptor::refuse_with_spare_descriptor(Listening& listening) {
  spare_ = support::Descriptor();
  ErrorCode error;
  if (AsioSocket socket = listening.accept(error); !error) refuse_at_once(socket, refusal_);
  spare_ = spare_descriptor();
  if (error == asio::error::would_block) return Backlog::empty;
  if (support::now() >= next_warning_) {
    log::warning("out of file descriptors; refusing new connections on {}", address().to_string());
    next_warning_ = support::now() + 10s;
  }
  return error ? Backlog::stuck : Backlog::more;
}

}  // namespace holdfast::net
