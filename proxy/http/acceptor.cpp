#include "proxy/http/acceptor.hpp"

#include <sys/eventfd.h>

#include <array>

#include "proxy/io/log.hpp"
#include "proxy/io/socket.hpp"

namespace holdfast::http {
namespace {

using namespace std::chrono_literals;

/// How many callers at once may be given a full answer about the limit.
constexpr std::size_t most_polite_refusals = 128;

io::Descriptor spare_descriptor() {
  return io::Descriptor(::eventfd(0, EFD_CLOEXEC));
}

/// The last resort. It costs nothing to hold, but a caller that is still sending may miss it.
void refuse_at_once(const io::Descriptor& socket) {
  constexpr std::string_view response =
      "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nCache-Control: no-store\r\n"
      "Content-Type: application/problem+json\r\nConnection: close\r\nContent-Length: 145\r\n\r\n"
      R"({"status":503,"detail":"The proxy has too many connections.","result":"cannot_determine",)"
      R"("disposition":"unavailable","cause":"proxy.overloaded"})"
      "\n";
  static_assert(response.size() - response.find('{') == 145);
  std::array<char, 16 * kibibyte> request{};
  ::recv(socket.get(), request.data(), request.size(), 0);
  ::send(socket.get(), response.data(), response.size(), MSG_NOSIGNAL);
  ::shutdown(socket.get(), SHUT_WR);
}

}  // namespace

Acceptor::Acceptor(io::Listener listener, std::size_t connection_limit)
    : listener_(std::move(listener)),
      served_(connection_limit),
      refused_(most_polite_refusals),
      spare_(spare_descriptor()) {}

io::Task<> Acceptor::run(std::function<void(Accepted)> deliver) {
  constexpr int per_turn = 64;
  io::Waiter waiter;
  waker_ = waiter.waker();
  io::Socket socket(std::move(listener_.descriptor), waiter);
  for (bool last_turn = false; !last_turn;) {
    // The last turn takes in those who have already connected.
    last_turn = stopping_ || io::Loop::current().finishing();
    Backlog backlog = Backlog::more;
    for (int left = last_turn ? SOMAXCONN : per_turn; left > 0 && backlog == Backlog::more;
         --left) {
      backlog = accept_one(socket.descriptor(), deliver);
    }
    if (backlog == Backlog::more) socket.read_more_later();
    const Instant deadline = backlog == Backlog::stuck ? io::now() + 20ms : Instant::max();
    if (!last_turn) co_await waiter.until(deadline);
  }
  if (address().family() == AF_UNIX) ::unlink(address().socket_path().c_str());
  listening_ = false;
}

void Acceptor::stop() {
  stopping_ = true;
  waker_.wake();
}

Acceptor::Backlog Acceptor::accept_one(int listener, const std::function<void(Accepted)>& deliver) {
  if (!spare_) spare_ = spare_descriptor();
  sockaddr_storage storage{};
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  io::Descriptor socket(::accept4(listener, peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    if (errno == EAGAIN) return Backlog::empty;
    if (errno == EMFILE || errno == ENFILE) return refuse_with_spare_descriptor(listener);
    return errno == ECONNABORTED || errno == EINTR ? Backlog::more : Backlog::stuck;
  }
  const std::optional<io::Ip> ip = io::Address(peer, size).ip();
  if (io::Allowance::Share slot(served_); slot.take(1)) {
    deliver({std::move(socket), ip, std::move(slot)});
  } else if (io::Allowance::Share refusal(refused_); refusal.take(1)) {
    deliver({std::move(socket), ip, std::move(refusal), true});
  } else {
    refuse_at_once(socket);
  }
  return Backlog::more;
}

Acceptor::Backlog Acceptor::refuse_with_spare_descriptor(int listener) {
  spare_ = io::Descriptor();
  Backlog backlog = Backlog::more;
  if (const io::Descriptor socket(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)); socket) {
    refuse_at_once(socket);
  } else {
    backlog = errno == EAGAIN ? Backlog::empty : Backlog::stuck;
  }
  spare_ = spare_descriptor();
  if (backlog != Backlog::empty && io::now() >= next_warning_) {
    log::warning("out of file descriptors; refusing new connections on {}", address().to_string());
    next_warning_ = io::now() + 10s;
  }
  return backlog;
}

}  // namespace holdfast::http
